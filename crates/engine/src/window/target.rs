//! The target's side of an access.
//!
//! Whatever fails, the target receives and sends every message of the access, and then says what went
//! wrong. So the origin has nothing to take back.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use weft_layout::Layout;

use super::action::Order;
use super::{Action, Site, Update, Window};
use crate::core::Core;
use crate::error::{Error, ErrorKind, Failure, Result};
use crate::message::EAGER_LIMIT;
use crate::message::wire::Note;
use crate::task::Address;
use crate::{Buffer, Envelope, Message, Mode, Peer, Request};

/// The windows that others may access, by context.
#[derive(Default)]
pub(crate) struct Exposed {
    windows: RefCell<FxHashMap<u64, Arc<Window>>>,
    /// The orders of one origin in one window. An entry lasts as long as the task that works it off.
    queues: RefCell<FxHashMap<Envelope, VecDeque<Message>>>,
}

impl Exposed {
    pub(crate) fn open(&self, window: Arc<Window>) {
        self.windows.borrow_mut().insert(window.context, window);
    }

    pub(super) fn find(&self, context: u64) -> Option<Arc<Window>> {
        self.windows.borrow().get(&context).cloned()
    }

    pub(crate) fn close(&self, window: &Window) {
        self.windows.borrow_mut().remove(&window.context);
    }
}

/// The traffic between this rank and one origin in one window.
#[derive(Clone)]
struct Dialogue {
    core: &'static Core,
    window: Arc<Window>,
    origin: usize,
}

impl Core {
    #[cold]
    pub(crate) fn order_arrived(&'static self, envelope: Envelope, order: Message) {
        match self.exposed.queues.borrow_mut().entry(envelope) {
            Entry::Occupied(queue) => queue.into_mut().push_back(order),
            Entry::Vacant(entry) => {
                self.tasks.spawn(self.work_off(order.peer, envelope));
                entry.insert(VecDeque::from([order]));
            }
        }
    }

    async fn work_off(&'static self, peer: Peer, envelope: Envelope) {
        let (queues, origin) = (&self.exposed.queues, envelope.source as usize);
        let window = self.exposed.find(envelope.context);
        let Some(window) = window.filter(|window| window.peers.get(origin) == Some(&peer)) else {
            self.fail_over_nonsense(peer)
        };
        let dialogue = Dialogue { core: self, window, origin };
        let next = || queues.borrow_mut().get_mut(&envelope)?.pop_front();
        while let Some(message) = next() {
            let room = Buffer::zeroed(message.status().len);
            let room = room.unwrap_or_else(|_| self.fail_over_nonsense(peer));
            if let Err(error) = self.end_of(self.receive_message(room.clone(), message)).await {
                self.node.launcher.fail(&error);
            }
            let bytes = room.try_to_vec().unwrap_or_else(|_| self.fail_over_nonsense(peer));
            let order = postcard::from_bytes(&bytes).ok().filter(Order::is_sound);
            dialogue.obey(order.unwrap_or_else(|| self.fail_over_nonsense(peer))).await;
        }
        queues.borrow_mut().remove(&envelope);
    }
}

impl Dialogue {
    fn send(&self, data: Buffer, tag: u32) -> Request {
        let peer = self.window.peers[self.origin];
        self.core.send(data, peer, self.window.envelope(tag), Mode::Standard)
    }

    fn receive(&self, room: Buffer, tag: u32) -> Request {
        self.core.receive(room, self.window.pattern(self.origin, tag))
    }

    fn answer(&self, reply: Address, result: Result<()>) {
        let peer = self.window.peers[self.origin];
        self.core.post(peer, reply, &Note::Reply(result.map_err(Failure::from)));
    }

    fn locate(&self, order: &Order) -> Result<Buffer> {
        let window = &self.window;
        let outside = |what: &str| Error::new(ErrorKind::Range, format!("the target {what}"));
        let place = Layout::described(&mut order.place.iter().copied())
            .filter(|place| order.len <= place.size())
            .ok_or_else(|| outside("datatype is nested too deeply, or was garbled on its way"))?;
        let base = window.base(window.rank).expect("a rank's own part lies in its process");
        let site = window.sites[window.rank].0;
        if site == Site::Attached {
            window.check_attached(&place)?;
        } else if place.bounds().start < 0 || place.bounds().end as usize > window.size {
            return Err(outside("lies outside the window"));
        }
        // SAFETY: the place lies in memory that the program has opened, as was just checked.
        let place = unsafe {
            match site {
                Site::Region(_) | Site::Host(_) => Buffer::on_host(base, &place),
                _ => Buffer::new(base as *const u8, place)?,
            }
        };
        Ok(place.window(0..order.len))
    }

    /// Returns when the origin's next order may begin.
    async fn obey(&self, order: Order<'_>) {
        let (core, [out, back]) = (self.core, order.tags());
        let mut result = self.locate(&order);
        if let (Action::Move, Ok(place), None) = (order.action, &result, order.operand) {
            let place = place.clone();
            let message =
                if order.has_operand { self.receive(place, out) } else { self.send(place, back) };
            let (dialogue, reply) = (self.clone(), order.reply);
            return core
                .tasks
                .spawn(async move { dialogue.answer(reply, core.end_of(message).await) });
        }
        for part in order.parts() {
            let mut owed = (order.has_operand && order.operand.is_none(), order.has_result);
            if let Ok(place) = &result
                && let Err(error) = self.obey_part(&order, place.window(part), &mut owed).await
            {
                result = Err(error);
            }
            let dropped = owed.0.then(|| self.receive(Buffer::empty(), out));
            for message in
                dropped.into_iter().chain(owed.1.then(|| self.send(Buffer::empty(), back)))
            {
                // An operand that is dropped ends as truncated.
                let _ = core.end_of(message).await;
            }
        }
        self.answer(order.reply, result.map(drop));
    }

    /// `owed` says whether the part's operand is still to be received, and its result to be sent.
    async fn obey_part(
        &self,
        order: &Order<'_>,
        place: Buffer,
        owed: &mut (bool, bool),
    ) -> Result<()> {
        let (core, len, [out, back]) = (self.core, place.len(), order.tags());
        let update = match order.action {
            Action::Move => Update::Replace,
            Action::Update(update, _) => update,
        };
        // Long operands of a GPU's stay on it, if its kernels can do the work.
        let suits_kernels = update
            .reduction()
            .is_none_or(|reduction| reduction.for_kernel().is_some() && place.address().is_some());
        let gpu = place.gpu().filter(|_| len > EAGER_LIMIT && suits_kernels);
        let gpu =
            gpu.map(|memory| core.gpu_of(memory)).transpose()?.filter(|gpu| gpu.has_kernels());
        let (mut staged, mut scratch) = (Vec::new(), Vec::new());
        let mut room = || -> Result<Buffer> {
            if let Some(room) = gpu.as_ref().and_then(|gpu| gpu.staging.take(&gpu.context, len)) {
                staged.push(room);
                return Ok(staged[staged.len() - 1].buffer().clone());
            }
            scratch.push(core.scratch.take(len)?);
            Ok(scratch[scratch.len() - 1].buffer().clone())
        };
        let result = order.has_result.then(&mut room).transpose()?;
        let mut operand = order.operand.map(|bytes| Buffer::owning(bytes.to_vec()));
        if owed.0 {
            let message = self.receive(operand.insert(room()?).clone(), out);
            owed.0 = false;
            core.end_of(message).await?;
        }

        core.settle(&place).await?;
        let latch = self.window.latch(self.window.rank);
        let updating = core.tasks.poll_for(|| latch.try_update()).await;
        core.update(update, &place, operand.as_ref(), result.as_ref()).await?;
        drop(updating);

        let Some(result) = result else { return Ok(()) };
        owed.1 = false;
        core.end_of(self.send(result, back)).await
    }
}

impl Core {
    /// Updates a settled place in any memory. The other buffers are on the host, unless it is on a GPU.
    async fn update(
        &'static self,
        update: Update,
        place: &Buffer,
        operand: Option<&Buffer>,
        result: Option<&Buffer>,
    ) -> Result<()> {
        if place.is_host() {
            update.apply(place, operand, result);
            return Ok(());
        }
        if update != Update::Replace && operand.iter().chain(&result).all(|data| data.is_host()) {
            let copy = self.copy_to_scratch(place).await?;
            let changed = update.apply(copy.buffer(), operand, result);
            return if changed { self.copy(copy.buffer(), place).await } else { Ok(()) };
        }
        if let Some(result) = result {
            self.copy(place, result).await?;
        }
        match (operand, update.reduction()) {
            (None, _) => Ok(()),
            (Some(operand), None) => self.copy(operand, place).await,
            (Some(operand), Some(reduction)) => {
                self.fold(&[place.clone(), operand.clone()], place, &reduction).await
            }
        }
    }
}
