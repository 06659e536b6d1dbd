//! Bruck's all-to-all of equal blocks: a logarithmic number of messages, each with half the data.

use crate::Span;
use crate::builder::Builder;

/// Place `i` of the scratch holds a block whose journey is `i` ranks long. It hops by each power of
/// two in `i`, and keeps its place. `data` is all of this rank's blocks, and may be its output.
pub(crate) fn bruck(plan: &mut Builder, data: Span, block: usize) {
    let size = plan.size;
    let nth = |span: Span, i: usize| span.part(i * block..(i + 1) * block);
    let places = Span::scratch(0, data.len);
    for i in 0..size {
        plan.copy(nth(data, plan.above(i)), nth(places, i));
    }
    plan.fence();

    for distance in plan.distances() {
        let hopping = || (0..size).filter(|i| i & distance != 0).enumerate();
        let outgoing = Span::scratch(places.end(), hopping().count() * block);
        let incoming = Span::scratch(outgoing.end(), outgoing.len);
        hopping().for_each(|(n, i)| plan.copy(nth(places, i), nth(outgoing, n)));
        plan.fence();
        plan.send(plan.above(distance), outgoing);
        plan.receive(plan.below(distance), incoming);
        plan.fence();
        hopping().for_each(|(n, i)| plan.copy(nth(incoming, n), nth(places, i)));
        plan.fence();
    }

    for i in 0..size {
        plan.copy(nth(places, i), nth(Span::output(data.len), plan.below(i)));
    }
}
