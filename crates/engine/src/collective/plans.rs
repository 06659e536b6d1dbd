//! The schedules of recent collectives, since a program makes the same few calls again and again.

use std::cell::RefCell;
use std::rc::Rc;

use weft_schedule::{Placement, Schedule, Shape, plan};

use super::Team;

const KEPT: usize = 16;

struct Entry {
    place: (usize, usize),
    placement: Placement,
    shape: Shape,
    schedule: Rc<Schedule>,
}

#[derive(Default)]
pub(crate) struct Plans(RefCell<Vec<Entry>>);

impl Plans {
    #[inline(always)]
    pub(crate) fn get(&self, team: &Team, shape: &Shape) -> Rc<Schedule> {
        let (rank, size) = (team.rank(), team.size());
        let mut entries = self.0.borrow_mut();
        if let Some(entry) = entries.iter().rev().find(|entry| {
            entry.place == (rank, size)
                && entry.shape == *shape
                && entry.placement == *team.placement()
        }) {
            return Rc::clone(&entry.schedule);
        }
        Self::add(&mut entries, team, shape)
    }

    #[inline(never)]
    fn add(entries: &mut Vec<Entry>, team: &Team, shape: &Shape) -> Rc<Schedule> {
        let (rank, size, placement) = (team.rank(), team.size(), team.placement());
        if entries.len() == KEPT {
            entries.remove(0);
        }
        let schedule = Rc::new(plan(rank, size, placement, shape));
        entries.push(Entry {
            place: (rank, size),
            placement: placement.clone(),
            shape: shape.clone(),
            schedule: Rc::clone(&schedule),
        });
        schedule
    }
}
