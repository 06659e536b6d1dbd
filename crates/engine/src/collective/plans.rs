//! The schedules of recent collectives, since a program makes the same few calls again and again.

use std::cell::RefCell;
use std::rc::Rc;

use weft_schedule::{Schedule, Shape, plan};

const KEPT: usize = 8;

struct Entry {
    place: (usize, usize),
    shape: Shape,
    schedule: Rc<Schedule>,
}

#[derive(Default)]
pub(crate) struct Plans(RefCell<Vec<Entry>>);

impl Plans {
    #[inline]
    pub(super) fn get(&self, rank: usize, size: usize, shape: &Shape) -> Rc<Schedule> {
        let mut entries = self.0.borrow_mut();
        if let Some(entry) =
            entries.iter().rev().find(|entry| entry.place == (rank, size) && entry.shape == *shape)
        {
            return Rc::clone(&entry.schedule);
        }
        if entries.len() == KEPT {
            entries.remove(0);
        }
        let schedule = Rc::new(plan(rank, size, shape));
        entries.push(Entry {
            place: (rank, size),
            shape: shape.clone(),
            schedule: Rc::clone(&schedule),
        });
        schedule
    }
}
