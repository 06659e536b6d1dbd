//! Mailboxes, through which a task hears from tasks of other ranks.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::Poll;

use slab::Slab;

use super::{TaskId, Tasks};

/// A mailbox's index in the low half, and a serial number of 30 bits that tells its users apart.
pub(crate) type Address = u64;

struct Slot<T> {
    address: Address,
    reader: Option<TaskId>,
    /// The first letter needs no allocation. There are later ones only while it is there.
    first: Option<T>,
    later: VecDeque<T>,
}

pub(crate) struct Mail<T> {
    slots: RefCell<Slab<Slot<T>>>,
    opened: Cell<u64>,
}

/// An open mailbox. What arrives after it has been dropped is thrown away.
pub(crate) struct Mailbox<'a, T> {
    mail: &'a Mail<T>,
    address: Address,
}

fn index(address: Address) -> usize {
    address as u32 as usize
}

impl<T> Default for Mail<T> {
    fn default() -> Self {
        Mail { slots: RefCell::default(), opened: Cell::new(0) }
    }
}

impl<T> Mail<T> {
    pub(crate) fn open(&self) -> Mailbox<'_, T> {
        self.opened.update(|count| (count + 1) % (1 << 30));
        let mut slots = self.slots.borrow_mut();
        let address = self.opened.get() << 32 | slots.vacant_key() as u64;
        slots.insert(Slot { address, reader: None, first: None, later: VecDeque::new() });
        Mailbox { mail: self, address }
    }

    pub(crate) fn deliver(&self, tasks: &Tasks, address: Address, letter: T) {
        if let Some(slot) =
            self.slots.borrow_mut().get_mut(index(address)).filter(|slot| slot.address == address)
        {
            match slot.first {
                None => slot.first = Some(letter),
                Some(_) => slot.later.push_back(letter),
            }
            slot.reader.take().into_iter().for_each(|reader| tasks.wake(reader));
        }
    }
}

impl<T> Mailbox<'_, T> {
    pub(crate) fn address(&self) -> Address {
        self.address
    }

    pub(crate) fn has_letter(&self) -> bool {
        self.mail.slots.borrow()[index(self.address)].first.is_some()
    }

    /// The next letter.
    pub(crate) fn next(&self, tasks: &Tasks) -> impl Future<Output = T> {
        poll_fn(|_| {
            let slot = &mut self.mail.slots.borrow_mut()[index(self.address)];
            std::mem::replace(&mut slot.first, slot.later.pop_front())
                .map(Poll::Ready)
                .unwrap_or_else(|| {
                    slot.reader = Some(tasks.current());
                    Poll::Pending
                })
        })
    }
}

impl<T> Drop for Mailbox<'_, T> {
    fn drop(&mut self) {
        self.mail.slots.borrow_mut().remove(index(self.address));
    }
}
