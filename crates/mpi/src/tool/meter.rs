//! Performance variables: two for each line of the route report, and the probes that sessions put on them.

use std::collections::BTreeMap;

use weft_engine::report::{self, LINES, Line};

use super::{Answer, NULL, Refusal, TOOLS, Tools};

/// What a performance variable adds up, under the name of its class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    /// Messages or jobs.
    Counter,
    /// Their bytes.
    Aggregate,
}

/// A performance variable.
#[derive(Clone, Copy)]
pub struct Meter(usize);

impl Meter {
    /// How many there are.
    pub const COUNT: usize = 2 * LINES.len();

    /// The one at an index.
    pub fn at(index: usize) -> Answer<Meter> {
        (index < Meter::COUNT).then_some(Meter(index)).ok_or(Refusal::InvalidIndex)
    }

    /// The index of the one that has a name and a class.
    pub fn find(name: &str, class: Option<Quantity>) -> Answer<usize> {
        let matches = |meter: Meter| meter.name() == name && Some(meter.quantity()) == class;
        (0..Meter::COUNT).map(Meter).position(matches).ok_or(Refusal::InvalidName)
    }

    /// The indices of those whose lines are in a group.
    pub(super) fn in_group(group: &str) -> Vec<usize> {
        (0..Meter::COUNT).filter(|&index| Meter(index).line().group == group).collect()
    }

    fn line(self) -> &'static Line {
        &LINES[self.0 / 2]
    }

    /// Its class.
    pub fn quantity(self) -> Quantity {
        [Quantity::Counter, Quantity::Aggregate][self.0 % 2]
    }

    /// Its name, such as `route_single_copy_bytes`.
    pub fn name(self) -> String {
        let Line { group, name, unit, .. } = self.line();
        let unit = if self.quantity() == Quantity::Counter { unit } else { "bytes" };
        format!("{group}_{name}_{unit}").replace('-', "_")
    }

    /// What it counts.
    pub fn meaning(self) -> String {
        let Line { unit, meaning, .. } = self.line();
        let measure = if self.quantity() == Quantity::Counter { "number" } else { "bytes" };
        format!("The {measure} of {unit} {meaning}.")
    }

    fn total(self) -> u64 {
        report::totals(self.0 / 2)[self.0 % 2]
    }

    /// Puts a probe on it, stopped and at zero, and returns the probe's handle.
    pub fn open(self, session: isize) -> Answer<isize> {
        let mut tools = TOOLS.lock();
        let handle = tools.fresh_handle();
        tools.session(session)?.insert(handle, Probe { meter: self, value: 0, since: None });
        Ok(handle)
    }
}

/// What one session has seen of one performance variable.
pub struct Probe {
    meter: Meter,
    value: u64,
    /// While it runs, the variable's total when `value` was right.
    since: Option<u64>,
}

impl Probe {
    fn catch_up(&mut self) {
        if let Some(since) = &mut self.since {
            let total = self.meter.total();
            self.value = self.value.wrapping_add(total - std::mem::replace(since, total));
        }
    }

    /// Makes it count.
    pub fn start(&mut self) {
        self.since.get_or_insert_with(|| self.meter.total());
    }

    /// Makes it keep its value.
    pub fn stop(&mut self) {
        self.catch_up();
        self.since = None;
    }

    /// Sets it to zero.
    pub fn reset(&mut self) {
        self.catch_up();
        self.value = 0;
    }

    /// Acts on the probe that has a handle, or else on all those of the session.
    pub fn each(session: isize, handle: Option<isize>, action: fn(&mut Probe)) -> Answer<()> {
        let mut tools = TOOLS.lock();
        let probes = tools.session(session)?;
        match handle {
            Some(handle) => action(probes.get_mut(&handle).ok_or(Refusal::InvalidHandle)?),
            None => probes.values_mut().for_each(action),
        }
        Ok(())
    }

    /// Returns a probe's value, and in the same step gives it a new one if there is one.
    pub fn exchange(session: isize, handle: isize, new: Option<u64>) -> Answer<u64> {
        let mut tools = TOOLS.lock();
        let probe = tools.session(session)?.get_mut(&handle).ok_or(Refusal::InvalidHandle)?;
        probe.catch_up();
        Ok(new.map_or(probe.value, |new| std::mem::replace(&mut probe.value, new)))
    }

    /// Frees a handle, and returns the null one.
    pub fn close(session: isize, handle: isize) -> Answer<isize> {
        TOOLS.lock().session(session)?.remove(&handle).map(|_| NULL).ok_or(Refusal::InvalidHandle)
    }
}

impl Tools {
    fn session(&mut self, handle: isize) -> Answer<&mut BTreeMap<isize, Probe>> {
        self.sessions.get_mut(&handle).ok_or(Refusal::InvalidSession)
    }
}

/// Makes a session, and returns its handle.
pub fn create_session() -> isize {
    let mut tools = TOOLS.lock();
    let handle = tools.fresh_handle();
    tools.sessions.insert(handle, BTreeMap::new());
    handle
}

/// Frees a session with its probes, and returns the null handle.
pub fn free_session(handle: isize) -> Answer<isize> {
    TOOLS.lock().sessions.remove(&handle).map(|_| NULL).ok_or(Refusal::InvalidSession)
}
