//! One node: segments, rings, wake-ups, descriptor passing and single-copy reads.
