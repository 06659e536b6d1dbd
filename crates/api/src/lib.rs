//! MPI's C interface as data, and what is generated from it.
//!
//! The folder `table` holds the functions (`*.api`), the kinds of their parameters
//! (`*.kinds`) and the constants of each ABI. The headers, the libraries' entry points, the
//! Fortran bindings and the list in `docs/functions.md` all come from there, so they cannot disagree.
//!
//! # A row of the table
//!
//! ```text
//! Recv cip | room, rank source, tag, comm, out status | comm.receive(buf, source, tag)?
//! ```
//!
//! A row goes on over indented lines. Its three columns are:
//!
//! 1. **Names and flags.** Names have no `MPI_`; `X_` stands for `MPIX_` and `I_` for `MPII_`; `/`
//!    separates functions that share the row.
//!
//!    | flag | meaning |
//!    |---|---|
//!    | `c` | has a large-count twin |
//!    | `i` | has a nonblocking form |
//!    | `p`, `P` | has a persistent form, without or with an info argument |
//!    | `n` | the blocking form calls the method of that name with `_now`, which runs to its end |
//!    | `a` | may be called before `MPI_Init` and after `MPI_Finalize` |
//!    | `f` | reports errors to the handler of `MPI_FILE_NULL` |
//!    | `t` | is in the tool interface: needs `MPI_T_init_thread` alone, and calls no error handler |
//!    | `u` | is unsupported, and exported only so that other libraries load |
//!    | `v` | is variadic |
//!    | `=TYPE` | returns this type, and its arguments reach the call unconverted |
//!
//! 2. **Parameters**, each `[direction] kind[(type)][?][[length]] [names]`. See [`Direction`]. A `?`
//!    allows `MPI_IN_PLACE`, or a null pointer for an output. A length makes an array.
//! 3. **The call** into `weft-mpi`, over the converted arguments. Its value fills the outputs, in order.
//!    `WIDTH` and the type `Count` tell a large-count twin from the plain function.

mod constants;
mod entry;
mod fortran;
mod header;
mod kind;
mod library;
mod listing;
mod standing;
mod table;

pub use constants::{Constant, Family, Section, constants};
pub use fortran::{FORTRAN_SONAME, build_fortran_library, fortran_sources};
pub use header::headers;
pub use kind::{Direction, Parameter, Slot};
pub use library::{Abi, build_library};
pub use listing::listing;
pub use standing::Standing;
pub use table::{Form, Function, functions};
