//! The relay thread's record of what each stream and graph will come to next.
//!
//! It looks at one flag for each lane, so operations begin in the order in which they were enqueued,
//! which is the order in which they match.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Passage;

/// A graph's operations, which come round again with each replay.
struct Replay {
    passages: Vec<Passage>,
    next: usize,
}

#[derive(Default)]
pub(crate) struct Timetable {
    /// None of them is empty.
    direct: Vec<VecDeque<Passage>>,
    graphs: Vec<Replay>,
    running: Vec<Passage>,
    /// Released, and perhaps still in use by their stream. A graph's stay in their round instead.
    passing: Vec<Passage>,
}

impl Timetable {
    fn admit(&mut self, passage: Passage) {
        let shares_lane = |other: &Passage| Arc::ptr_eq(other.lane(), passage.lane());
        if passage.is_captured() {
            match self.graphs.iter_mut().find(|graph| shares_lane(&graph.passages[0])) {
                Some(graph) => graph.passages.push(passage),
                None => self.graphs.push(Replay { passages: vec![passage], next: 0 }),
            }
        } else {
            match self.direct.iter_mut().find(|queue| shares_lane(&queue[0])) {
                Some(queue) => queue.push_back(passage),
                None => self.direct.push([passage].into()),
            }
        }
    }

    fn is_due(&self, passage: &Passage) -> bool {
        passage.is_due(self.running.iter().chain(&self.passing))
    }

    fn begin(&mut self, passage: Passage) {
        if passage.begin() {
            self.running.push(passage);
        }
    }

    fn begin_direct(&mut self, arrivals: impl Fn() -> Vec<Passage>) -> bool {
        let arrivals = arrivals();
        let mut moved = !arrivals.is_empty();
        arrivals.into_iter().for_each(|passage| self.admit(passage));
        for index in 0..self.direct.len() {
            while self.direct[index].front().is_some_and(|passage| self.is_due(passage)) {
                let passage = self.direct[index].pop_front().expect("there is a first");
                self.begin(passage);
                moved = true;
            }
        }
        self.direct.retain(|queue| !queue.is_empty());
        moved
    }

    /// Begins what the streams have reached. This and the next two say whether anything happened.
    pub(crate) fn begin_due(&mut self, arrivals: impl Fn() -> Vec<Passage>) -> bool {
        let mut moved = self.begin_direct(&arrivals);
        for index in 0..self.graphs.len() {
            while self.is_due(&self.graphs[index].passages[self.graphs[index].next]) {
                // All of the graph has arrived by now, and so has what was enqueued before its launch.
                self.begin_direct(&arrivals);
                let graph = &mut self.graphs[index];
                let passage = graph.passages[graph.next].clone();
                graph.next = (graph.next + 1) % graph.passages.len();
                self.begin(passage);
                moved = true;
            }
        }
        moved
    }

    /// Releases the streams whose operations have ended.
    pub(crate) fn release_ended(&mut self) -> bool {
        let (before, passing) = (self.running.len(), &mut self.passing);
        let mut has_swept = false;
        self.running.retain(|passage| {
            let Some(arrived) = passage.try_end() else { return true };
            // An earlier operation with the same flags must not take this release for its own.
            if !std::mem::replace(&mut has_swept, true) {
                passing.retain(|earlier| !earlier.try_pass());
            }
            passage.release(arrived);
            passing.extend((!passage.is_captured()).then(|| passage.clone()));
            false
        });
        self.running.len() < before
    }

    /// Lets go of what the streams are done with, and of destroyed graphs.
    pub(crate) fn sweep(&mut self) -> bool {
        let before = self.passing.len() + self.graphs.len();
        self.passing.retain(|passage| !passage.try_pass());
        self.graphs.retain(|graph| !graph.passages[0].lane().is_over());
        self.passing.len() + self.graphs.len() < before
    }

    pub(crate) fn has_running(&self) -> bool {
        !self.running.is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.direct.is_empty()
            && self.graphs.is_empty()
            && self.running.is_empty()
            && self.passing.is_empty()
    }
}
