//! What is known of the processor's caches, and hints to them.

pub(crate) const LINE: usize = 64;

macro_rules! hint {
    ($(#[$doc:meta])* $visibility:vis $name:ident, $instruction:literal) => {
        $(#[$doc])*
        #[inline(always)]
        $visibility fn $name<T>(_address: *const T) {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: a prefetch changes nothing and never faults, and a CPU that lacks one ignores it.
            unsafe {
                std::arch::asm!(
                    concat!($instruction, " [{}]"),
                    in(reg) _address,
                    options(nostack, preserves_flags, readonly)
                );
            }
        }
    };
}

hint! {
    /// Has a line brought to the first-level cache, where that can be asked for. Any address will do.
    pub prefetch, "prefetcht0"
}
hint! {
    /// The same, and has it taken from the other cores.
    pub prefetch_to_write, "prefetchw"
}
hint! {
    /// The same as [`prefetch`], to the second-level cache.
    #[cfg(target_arch = "x86_64")]
    pub(crate) prefetch_far, "prefetcht1"
}

pub(crate) fn is_amd() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        // The question is slow in a virtual machine.
        static IS_AMD: std::sync::LazyLock<bool> = std::sync::LazyLock::new(|| {
            #[allow(unused_unsafe, reason = "the function is safe in newer versions of Rust")]
            // SAFETY: every x86-64 processor answers this.
            let vendor = unsafe { std::arch::x86_64::__cpuid(0) };
            vendor.ebx.to_le_bytes() == *b"Auth"
        });
        *IS_AMD
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}
