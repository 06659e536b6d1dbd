//! File views.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use super::datarep::Datarep;
use super::extent::Extent;
use super::{File, FileMode, non_negative};
use crate::{Basic, Datatype, Error, Info, Result, ensure, error};

/// The bytes of a file that a rank sees, as one stream.
pub(super) struct View {
    displacement: usize,
    etype: Datatype,
    filetype: Datatype,
    pub(super) datarep: Datarep,
    /// The etype and the filetype as they lie in the file.
    unit: Datatype,
    pattern: Datatype,
    /// The filetype has no byte twice.
    is_disjoint: bool,
}

/// Checks that a type's displacements are not negative and never fall. Says whether they always rise.
/// The standard names no class for these faults, and programs expect MPICH's.
fn check_order(name: &str, datatype: &Datatype, may_overlap: bool) -> Result<bool> {
    let (mut last, mut is_disjoint) = (0..0, true);
    for tile in datatype.layout_of(1)?.tiles(0..datatype.size()) {
        let at = tile.offset;
        ensure!(at >= 0, Io, "{name} has the negative displacement {at}");
        ensure!(at >= last.start, Io, "{name}'s displacements fall from {} to {at}", last.start);
        is_disjoint &= at >= last.end;
        ensure!(is_disjoint || may_overlap, Io, "{name} has byte {at} twice, and fh is writable");
        let row = at + ((tile.rows - 1) * tile.pitch) as isize;
        last = row..row + tile.width as isize;
    }
    Ok(is_disjoint)
}

/// Checks that a filetype is made of whole etypes, with holes that whole etypes would fill.
fn check_grain(etype: &Datatype, filetype: &Datatype) -> Result<()> {
    let (unit, size) = (etype.size(), filetype.size());
    ensure!(unit > 0, Type, "etype is empty");
    ensure!(
        size.is_multiple_of(unit),
        Type,
        "filetype has {size} bytes, which is not a whole number of {unit}-byte etypes"
    );
    ensure!(filetype.extent() >= 0, Type, "filetype has a negative extent");
    if etype.is_dense() && unit > 1 && size > 0 {
        let (first, layout) = (filetype.true_extent().0, filetype.layout_of(1)?);
        let tiles = layout.tiles(0..size);
        let mut distances =
            tiles.flat_map(|tile| [tile.offset.abs_diff(first), tile.width, tile.pitch]);
        ensure!(
            distances.all(|bytes| bytes.is_multiple_of(unit))
                && filetype.extent().unsigned_abs().is_multiple_of(unit),
            Type,
            "filetype has a hole that is not a whole number of {unit}-byte etypes"
        );
    }
    Ok(())
}

impl View {
    pub(super) fn bytes() -> View {
        let byte = Datatype::named(Basic::Byte);
        View::new(0, byte, byte, Datarep::Native, false).expect("bytes make a view")
    }

    fn new(
        displacement: usize,
        etype: &Datatype,
        filetype: &Datatype,
        datarep: Datarep,
        may_overlap: bool,
    ) -> Result<View> {
        let (unit, pattern) = (datarep.in_file(etype)?, datarep.in_file(filetype)?);
        // Where nothing is converted only sizes matter, and programs rely on that.
        let numbers = etype.uniform().filter(|&basic| basic != Basic::Byte && !datarep.is_native());
        ensure!(
            numbers.zip(filetype.uniform()).is_none_or(|(unit, whole)| unit == whole),
            Type,
            "filetype is not made of etype"
        );
        check_grain(&unit, &pattern)?;
        check_order("etype", &unit, may_overlap)?;
        let is_disjoint = check_order("filetype", &pattern, may_overlap)?;
        let (etype, filetype) = (etype.clone(), filetype.clone());
        Ok(View { displacement, etype, filetype, datarep, unit, pattern, is_disjoint })
    }

    /// The number of etypes in some bytes of the file.
    pub(super) fn etypes_in(&self, len: usize) -> Result<usize> {
        let unit = self.unit.size();
        ensure!(
            len.is_multiple_of(unit),
            Type,
            "the data has {len} bytes, which is not a whole number of {unit}-byte etypes"
        );
        Ok(len / unit)
    }

    /// Where in the file some etypes lie.
    pub(super) fn extent(&self, etypes: Range<usize>) -> Result<Extent> {
        if etypes.is_empty() {
            return Ok(Extent::EMPTY);
        }
        let (unit, size) = (self.unit.size(), self.pattern.size());
        ensure!(size > 0, Type, "the view's filetype is empty, so it holds no data");
        let beyond = |_| error!(Arg, "offset {} lies beyond the end of any file", etypes.start);
        let end = etypes.end.checked_mul(unit).ok_or_else(Error::overflow).map_err(beyond)?;
        let (stream, copies) = (etypes.start * unit..end, end.div_ceil(size));
        let layout = self.pattern.layout_of(copies);
        let layout = layout.and_then(|layout| Ok(layout.shifted(self.displacement as isize)?));
        let copies_are_apart = self.pattern.extent() >= self.pattern.true_extent().1;
        let ascends = self.is_disjoint && (copies_are_apart || stream.start / size == copies - 1);
        Ok(Extent { layout: layout.map_err(beyond)?, stream, ascends })
    }

    /// Where in the file an etype starts.
    pub(super) fn locate(&self, offset: usize) -> Result<usize> {
        match self.pattern.size() {
            0 => Ok(self.displacement),
            _ => Ok(self.extent(offset..offset + 1)?.offset_of(0)),
        }
    }

    /// The first etype that starts at or beyond a byte of the file.
    pub(super) fn first_beyond(&self, end: usize) -> Result<usize> {
        let copies = end.div_ceil(self.pattern.extent().max(1) as usize);
        let etypes = copies.saturating_mul(self.pattern.size() / self.unit.size());
        Ok(self.extent(0..etypes)?.bytes_before(end).div_ceil(self.unit.size()))
    }
}

impl File {
    /// Where a new view starts: at `given`, or else where the shared pointer is.
    fn view_start(&self, given: Option<isize>) -> Result<usize> {
        let is_sequential = self.0.mode.has(FileMode::Sequential);
        ensure!(
            given.is_none() == is_sequential,
            Arg,
            "disp must be MPI_DISPLACEMENT_CURRENT if fh was opened with MPI_MODE_SEQUENTIAL, and only then"
        );
        match given {
            Some(displacement) => non_negative("disp", displacement),
            None => self.current_view().locate(self.0.shared.get()?),
        }
    }

    /// Sets what this rank sees of the file, and moves both pointers to the start. If it fails on any
    /// rank, all keep their views. No displacement means `MPI_DISPLACEMENT_CURRENT`.
    pub fn set_view(
        &self,
        displacement: Option<isize>,
        etype: &Datatype,
        filetype: &Datatype,
        datarep: &str,
        info: &Info,
    ) -> Result<()> {
        self.check_no_split()?;
        let comm = self.quiet_comm();
        if self.0.mode.has(FileMode::Sequential) {
            // The view starts at the shared pointer, which no rank moves from here on.
            comm.barrier()?.complete()?;
        }
        let make = || {
            let (start, datarep) = (self.view_start(displacement)?, Datarep::named(datarep)?);
            let view = View::new(start, etype, filetype, datarep, !self.0.mode.can_write())?;
            let fits = view.pattern.is_dense() || !self.0.disk.is_stream;
            ensure!(fits, Type, "filetype has holes, but the file has no offsets");
            Ok(view)
        };
        let view = comm.agree(make())?;
        let common = [FxBuildHasher.hash_one(view.datarep.name()), view.unit.extent() as u64];
        self.check_same("datarep, or the extent of etype in the file,", common)?;
        self.set_hints(info)?;
        self.place_shared(0)?;
        let mut state = self.0.state.lock();
        (state.view, state.position) = (Arc::new(view), 0);
        Ok(())
    }

    pub(super) fn current_view(&self) -> Arc<View> {
        self.0.state.lock().view.clone()
    }

    /// The view's displacement, etype, filetype and representation.
    pub fn view(&self) -> (usize, Datatype, Datatype, String) {
        let view = self.current_view();
        let name = view.datarep.name().to_owned();
        (view.displacement, view.etype.clone(), view.filetype.clone(), name)
    }

    /// The extent of a datatype in the view's representation.
    pub fn type_extent(&self, datatype: &Datatype) -> Result<isize> {
        Ok(self.current_view().datarep.in_file(datatype)?.extent())
    }

    /// Where in the file an etype of the view starts.
    pub fn byte_offset(&self, offset: isize) -> Result<usize> {
        self.current_view().locate(non_negative("offset", offset)?)
    }
}
