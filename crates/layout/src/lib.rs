//! Datatypes as canonical layouts, with host pack, unpack and reduction loops.
