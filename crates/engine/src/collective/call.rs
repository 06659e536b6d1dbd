//! A collective call's buffers, and the shape that they give it.

use smallvec::SmallVec;
use weft_schedule::{SHORT, Shape, Sizes, Target};

use super::Team;
use crate::error::{Error, ErrorKind, Result};
use crate::{Buffer, Reduction, Usage};

/// Beyond this length of a buffer, a task adds next to nothing to a call's time.
const BRIEF: usize = 256 << 10;

/// One block of data for each rank.
pub enum Blocks {
    /// Equal parts of one buffer's packed stream.
    Even(Buffer),
    /// A buffer each.
    Each(Vec<Buffer>),
}

/// A collective call as this rank sees it. A missing buffer stands for `MPI_IN_PLACE`.
#[allow(missing_docs)]
pub enum Collective {
    Barrier,
    Broadcast {
        root: usize,
        buffer: Buffer,
    },
    /// Other ranks than the root give empty `outputs` of the same form as the root's.
    Gather {
        root: usize,
        input: Option<Buffer>,
        outputs: Blocks,
    },
    /// Likewise for `inputs`.
    Scatter {
        root: usize,
        inputs: Blocks,
        output: Option<Buffer>,
    },
    Allgather {
        input: Option<Buffer>,
        outputs: Blocks,
    },
    Alltoall {
        inputs: Option<Blocks>,
        outputs: Blocks,
    },
    /// In place, `output` holds the whole vector. It is empty on ranks that get no result.
    Reduce {
        to: Target,
        input: Option<Buffer>,
        output: Buffer,
        reduction: Reduction,
        /// The operands need not be combined in rank order.
        commutes: bool,
    },
    Scan {
        exclusive: bool,
        input: Option<Buffer>,
        output: Buffer,
        reduction: Reduction,
    },
    /// Each entry names a rank. Between one pair they match in the order of the lists.
    Neighbors {
        sends: Vec<(usize, Buffer)>,
        receives: Vec<(usize, Buffer)>,
    },
    /// The team is two groups, of which the second starts at `boundary`. The root's gets nothing.
    BroadcastBetween {
        boundary: usize,
        root: usize,
        buffer: Buffer,
    },
    /// Each such group's inputs are combined for the other. A root has an empty input.
    ReduceBetween {
        boundary: usize,
        to: Target,
        input: Buffer,
        output: Buffer,
        reduction: Reduction,
    },
}

pub(crate) type Slots = SmallVec<[Buffer; 1]>;

/// A call, taken apart into what the algorithm sees and what the steps work on.
#[derive(Clone)]
pub struct Call {
    pub(crate) shape: Shape,
    pub(crate) inputs: Slots,
    pub(crate) outputs: Slots,
    pub(crate) reduction: Option<Reduction>,
    /// The bytes that a rank gives to itself and the room that it has for them, where they differ.
    pub(super) own_excess: Option<(usize, usize)>,
}

impl Blocks {
    #[inline(always)]
    fn into_slots(self, size: usize) -> (Sizes, Slots) {
        match self {
            Blocks::Even(buffer) => (Sizes::Even(buffer.len() / size), [buffer].into()),
            Blocks::Each(buffers) => {
                (Sizes::Each(buffers.iter().map(Buffer::len).collect()), buffers.into())
            }
        }
    }
}

fn size_of_block(sizes: &Sizes, rank: usize) -> usize {
    match sizes {
        Sizes::Even(len) => *len,
        Sizes::Each(lens) => lens.get(rank).copied().unwrap_or(0),
    }
}

fn ends(list: Vec<(usize, Buffer)>) -> (Vec<(usize, usize)>, Slots) {
    list.into_iter().map(|(rank, buffer)| ((rank, buffer.len()), buffer)).unzip()
}

impl Call {
    /// The call as a member of `team` makes it.
    #[inline(always)]
    pub fn new(collective: Collective, team: &Team) -> Call {
        let (rank, size) = (team.rank(), team.size());
        let call = |shape, inputs, outputs| Call {
            shape,
            inputs,
            outputs,
            reduction: None,
            own_excess: None,
        };
        let slots =
            |buffer: Option<Buffer>| buffer.map_or_else(Slots::new, |buffer| [buffer].into());
        let excess = |given: usize, room: usize| (given > room).then_some((given, room));
        match collective {
            Collective::Barrier => call(Shape::Barrier, Slots::new(), Slots::new()),
            Collective::Broadcast { root, buffer } => {
                call(Shape::Broadcast { root, len: buffer.len() }, Slots::new(), [buffer].into())
            }
            Collective::Gather { root, input, outputs } => {
                let (sizes, outputs) = outputs.into_slots(size);
                let len = input.as_ref().map_or(size_of_block(&sizes, rank), Buffer::len);
                let own_excess = excess(len, size_of_block(&sizes, rank)).filter(|_| rank == root);
                let sizes = if rank != root && matches!(sizes, Sizes::Even(_)) {
                    Sizes::Even(len)
                } else {
                    sizes
                };
                let shape = Shape::Gather { root, len, outputs: sizes, in_place: input.is_none() };
                Call { own_excess, ..call(shape, slots(input), outputs) }
            }
            Collective::Scatter { root, inputs, output } => {
                let (sizes, inputs) = inputs.into_slots(size);
                let len = output.as_ref().map_or(size_of_block(&sizes, rank), Buffer::len);
                let own_excess = excess(size_of_block(&sizes, rank), len).filter(|_| rank == root);
                let sizes = if rank != root && matches!(sizes, Sizes::Even(_)) {
                    Sizes::Even(len)
                } else {
                    sizes
                };
                let shape = Shape::Scatter { root, len, inputs: sizes, in_place: output.is_none() };
                Call { own_excess, ..call(shape, inputs, slots(output)) }
            }
            Collective::Allgather { input, outputs } => {
                let (sizes, outputs) = outputs.into_slots(size);
                let own_excess = input
                    .as_ref()
                    .and_then(|input| excess(input.len(), size_of_block(&sizes, rank)));
                let shape = Shape::Allgather { outputs: sizes, in_place: input.is_none() };
                Call { own_excess, ..call(shape, slots(input), outputs) }
            }
            Collective::Alltoall { inputs, outputs } => {
                let (given, inputs) = inputs.map(|blocks| blocks.into_slots(size)).unzip();
                let (room, outputs) = outputs.into_slots(size);
                let own_excess = given.as_ref().and_then(|given| {
                    excess(size_of_block(given, rank), size_of_block(&room, rank))
                });
                Call {
                    own_excess,
                    ..call(
                        Shape::Alltoall { inputs: given, outputs: room },
                        inputs.unwrap_or_default(),
                        outputs,
                    )
                }
            }
            Collective::Reduce { to, input, output, reduction, commutes } => {
                let (len, unit) = (input.as_ref().unwrap_or(&output).len(), reduction.unit());
                let shape = Shape::Reduce { to, len, unit, in_place: input.is_none(), commutes };
                Call { reduction: Some(reduction), ..call(shape, slots(input), [output].into()) }
            }
            Collective::Scan { exclusive, input, output, reduction } => {
                let (len, unit) = (input.as_ref().unwrap_or(&output).len(), reduction.unit());
                let shape = Shape::Scan { exclusive, len, unit, in_place: input.is_none() };
                Call { reduction: Some(reduction), ..call(shape, slots(input), [output].into()) }
            }
            Collective::Neighbors { sends, receives } => {
                let ((sends, inputs), (receives, outputs)) = (ends(sends), ends(receives));
                let is_loop = |edge: &&(usize, usize)| edge.0 == rank;
                let mut loops = sends.iter().filter(is_loop).zip(receives.iter().filter(is_loop));
                let own_excess = loops.find_map(|(send, receive)| excess(send.1, receive.1));
                Call { own_excess, ..call(Shape::Neighbors { sends, receives }, inputs, outputs) }
            }
            Collective::BroadcastBetween { boundary, root, buffer } => {
                let shape = Shape::BroadcastBetween { boundary, root, len: buffer.len() };
                call(shape, Slots::new(), [buffer].into())
            }
            Collective::ReduceBetween { boundary, to, input, output, reduction } => {
                let (len, unit) = (input.len().max(output.len()), reduction.unit());
                let shape = Shape::ReduceBetween { boundary, to, len, unit };
                Call { reduction: Some(reduction), ..call(shape, [input].into(), [output].into()) }
            }
        }
    }

    /// Whether it calls no function of the program's, and `is_fit` holds for each side's buffers.
    #[inline(always)]
    fn is_simple(&self, is_fit: impl Fn(&[Buffer]) -> bool) -> bool {
        is_fit(&self.inputs)
            && is_fit(&self.outputs)
            && !matches!(self.reduction, Some(Reduction::User { .. }))
    }

    /// Whether it can run on the caller's stack. A longer reduction begins in a way of its own.
    #[inline(always)]
    pub(crate) fn is_brief(&self) -> bool {
        let longest = if self.reduction.is_some() { SHORT } else { BRIEF };
        self.is_simple(|side| side.iter().all(|it| it.len() <= longest && it.is_host()))
    }

    /// Whether it can do so on host copies of its buffers.
    pub(crate) fn fits_shadows(&self) -> bool {
        self.is_simple(|side| side.len() <= 1 && side.iter().all(|it| it.len() <= SHORT))
    }

    /// The same call on other inputs and outputs.
    pub(crate) fn with(&self, inputs: Slots, outputs: Slots) -> Call {
        let (shape, reduction) = (self.shape.clone(), self.reduction.clone());
        Call { shape, inputs, outputs, reduction, ..*self }
    }

    /// Fails if this rank's block for itself was cut short.
    #[inline(always)]
    pub(crate) fn check_own_block(&self) -> Result<()> {
        self.own_excess
            .map_or(Ok(()), |(given, room)| Err(mismatch(ErrorKind::Truncated, given, room)))
    }

    /// Whether a message that is too short is an error. Elsewhere programs get away with spare room.
    #[inline(always)]
    pub(super) fn is_exact(&self) -> bool {
        matches!(
            self.shape,
            Shape::Broadcast { .. }
                | Shape::BroadcastBetween { .. }
                | Shape::Allgather { outputs: Sizes::Even(_), .. }
        )
    }

    /// The buffers that it only reads, and those that it may write.
    pub fn buffers(&self, team: &Team) -> (&[Buffer], &[Buffer]) {
        match self.shape {
            Shape::Broadcast { root, .. } | Shape::BroadcastBetween { root, .. }
                if root == team.rank() =>
            {
                (&self.outputs, &[])
            }
            _ => (&self.inputs, &self.outputs),
        }
    }

    /// All its buffers, with what it does to each.
    pub fn usage(&self, team: &Team) -> Vec<(Buffer, Usage)> {
        let fills_outputs = self.is_exact()
            || matches!(
                self.shape,
                Shape::Reduce { .. }
                    | Shape::ReduceBetween { .. }
                    | Shape::Scan { exclusive: false, .. }
            );
        let of_outputs = match self.buffers(team) {
            (_, []) => Usage::Read,
            _ if fills_outputs && !self.reads_outputs(team.rank()) => Usage::Write,
            _ => Usage::Update,
        };
        let inputs = self.inputs.iter().map(|input| (input.clone(), Usage::Read));
        inputs.chain(self.outputs.iter().map(|output| (output.clone(), of_outputs))).collect()
    }

    /// The same call as the relay thread makes it: on other buffers, in the order of [`Call::usage`].
    pub fn on(&self, buffers: &[Buffer]) -> Call {
        let (inputs, outputs) = buffers.split_at(self.inputs.len());
        let mut call = self.with(inputs.into(), outputs.into());
        if let Some(Reduction::User { is_enqueued, .. }) = &mut call.reduction {
            *is_enqueued = true;
        }
        call
    }

    /// Whether the outputs hold data at the start.
    pub(super) fn reads_outputs(&self, rank: usize) -> bool {
        match self.shape {
            Shape::Broadcast { root, .. } | Shape::BroadcastBetween { root, .. } => root == rank,
            _ => {
                self.inputs.is_empty()
                    && !matches!(self.shape, Shape::Scatter { .. } | Shape::Neighbors { .. })
            }
        }
    }
}

#[cold]
pub(super) fn mismatch(kind: ErrorKind, sent: usize, room: usize) -> Error {
    let cure = "make the send and receive counts describe the same data";
    Error::new(
        kind,
        format!("this rank gives {sent} bytes where its own receive arguments say {room}: {cure}"),
    )
}
