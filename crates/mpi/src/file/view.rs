//! File views and the individual file pointer.

use weft_layout::Layout;

use super::{File, non_negative};
use crate::{Basic, Datatype, Error, Result, ensure};

/// What a seek is relative to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Whence {
    /// The start of the view.
    Set,
    /// The file pointer.
    Cur,
    /// The end of the file.
    End,
}

/// The bytes of a file that a rank sees, as one stream.
#[derive(Clone)]
pub(super) struct View {
    displacement: isize,
    pub(super) etype: Datatype,
    filetype: Datatype,
    representation: &'static str,
}

impl View {
    pub(super) fn bytes() -> View {
        let byte = Datatype::named(Basic::Byte);
        View {
            displacement: 0,
            etype: byte.clone(),
            filetype: byte.clone(),
            representation: "native",
        }
    }

    /// Where in the file the first `len` bytes of the stream lie.
    pub(super) fn layout(&self, len: usize) -> Result<Layout> {
        ensure!(
            len == 0 || self.filetype.size() > 0,
            Type,
            "the view's filetype is empty, so it holds no data"
        );
        let tiles = len.div_ceil(self.filetype.size().max(1));
        Ok(self.filetype.layout_of(tiles)?.shifted(self.displacement)?)
    }

    pub(super) fn bytes_before(&self, offset: usize) -> Result<usize> {
        offset
            .checked_mul(self.etype.size())
            .filter(|&bytes| bytes < isize::MAX as usize)
            .ok_or_else(Error::overflow)
    }

    /// Where in the file an etype starts.
    fn locate(&self, offset: usize) -> Result<usize> {
        let start = self.bytes_before(offset)?;
        let run = self.layout(start + 1)?.runs(start..start + 1).next();
        Ok(run.map_or(0, |run| run.offset as usize))
    }

    /// The first etype that starts at or beyond a byte of the file.
    fn first_beyond(&self, end: usize) -> Result<usize> {
        if self.filetype.size() == 0 {
            return Ok(0);
        }
        let tiles = end.div_ceil(self.filetype.extent().max(1) as usize);
        let (mut low, mut high) =
            (0, tiles.saturating_mul(self.filetype.size() / self.etype.size()));
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if self.locate(middle)? < end { (middle + 1, high) } else { (low, middle) };
        }
        Ok(low)
    }
}

impl File {
    /// Sets what this rank sees of the file, and moves its pointer to the start.
    pub fn set_view(
        &self,
        displacement: isize,
        etype: &Datatype,
        filetype: &Datatype,
        datarep: &str,
    ) -> Result<()> {
        let check = || {
            non_negative("disp", displacement)?;
            let whole = etype.size() > 0 && filetype.size().is_multiple_of(etype.size());
            ensure!(
                whole,
                Type,
                "filetype must consist of whole etypes, and etype must not be empty"
            );
            let forwards = filetype.true_extent().0 >= 0 && filetype.extent() >= 0;
            ensure!(forwards, Type, "filetype has a negative displacement or extent");
            let known =
                ["native", "internal"].into_iter().find(|&name| name.eq_ignore_ascii_case(datarep));
            known.ok_or_else(|| {
                crate::error!(
                    UnsupportedDatarep,
                    "datarep is \"{datarep}\", but must be \"native\" or \"internal\""
                )
            })
        };
        let representation = self.0.comm.agree(check())?;
        let mut state = self.0.state.lock();
        state.view =
            View { displacement, etype: etype.clone(), filetype: filetype.clone(), representation };
        state.position = 0;
        Ok(())
    }

    fn current_view(&self) -> View {
        self.0.state.lock().view.clone()
    }

    /// The view's displacement, etype, filetype and representation.
    pub fn view(&self) -> (isize, Datatype, Datatype, String) {
        let View { displacement, etype, filetype, representation } = self.current_view();
        (displacement, etype, filetype, representation.to_owned())
    }

    /// The file pointer, in etypes.
    pub fn position(&self) -> usize {
        self.0.state.lock().position
    }

    /// Moves the file pointer.
    pub fn seek(&self, offset: isize, whence: Whence) -> Result<()> {
        self.0.mode.check_seekable()?;
        let origin = match whence {
            Whence::Set => 0,
            Whence::Cur => self.position(),
            Whence::End => self.current_view().first_beyond(self.size()?)?,
        };
        self.0.state.lock().position =
            non_negative("the new position", offset.saturating_add_unsigned(origin))?;
        Ok(())
    }

    /// Where in the file an etype of the view starts.
    pub fn byte_offset(&self, offset: isize) -> Result<usize> {
        self.current_view().locate(non_negative("offset", offset)?)
    }
}
