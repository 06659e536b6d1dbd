//! Control variables: the settings, each an `int` that numbers one of its choices.

use std::sync::LazyLock;

use weft_engine::settings::{self, Setting, TABLE};

use super::{Answer, NULL, Refusal, TOOLS};

/// A control variable.
#[derive(Clone, Copy)]
pub struct Control(usize);

impl Control {
    /// How many there are.
    pub const COUNT: usize = TABLE.len();

    /// The one at an index.
    pub fn at(index: usize) -> Answer<Control> {
        (index < Control::COUNT).then_some(Control(index)).ok_or(Refusal::InvalidIndex)
    }

    /// The index of the one that has a name.
    pub fn find(name: &str) -> Answer<usize> {
        TABLE.iter().position(|setting| setting.name == name).ok_or(Refusal::InvalidName)
    }

    /// The name of its environment variable.
    pub fn name(self) -> String {
        TABLE[self.0].name.to_owned()
    }

    /// What it does.
    pub fn meaning(self) -> String {
        TABLE[self.0].meaning.to_owned()
    }

    /// The handle of its [`Choices`].
    pub fn choices(self) -> isize {
        FIRST_CHOICES + self.0 as isize
    }

    /// Makes a handle for it.
    pub fn open(self) -> isize {
        let mut tools = TOOLS.lock();
        let handle = tools.fresh_handle();
        tools.controls.insert(handle, self);
        handle
    }

    /// The one that has a handle.
    pub fn of(handle: isize) -> Answer<Control> {
        TOOLS.lock().controls.get(&handle).copied().ok_or(Refusal::InvalidHandle)
    }

    /// Frees a handle, and returns the null one.
    pub fn close(handle: isize) -> Answer<isize> {
        TOOLS.lock().controls.remove(&handle).map(|_| NULL).ok_or(Refusal::InvalidHandle)
    }

    /// Its value, unless its environment variable holds nonsense.
    pub fn read(self) -> Answer<i32> {
        settings::choice(self.0).map(|choice| choice as i32).ok_or(Refusal::NotAccessible)
    }

    /// Whether the variables are described as writable. A description may never change, so they are if a
    /// tool first asks before MPI starts.
    pub fn are_writable() -> bool {
        static WRITABLE: LazyLock<bool> = LazyLock::new(|| !settings::are_fixed());
        *WRITABLE
    }

    /// Overrides its environment variable.
    pub fn write(self, choice: i32) -> Answer<()> {
        TABLE[self.0].choices.get(choice as usize).ok_or(Refusal::Invalid)?;
        settings::choose(self.0, choice as usize).then_some(()).ok_or(Refusal::CvarSetNever)
    }
}

/// The handle of the first enumeration. The others follow it, below any handle that is made later.
const FIRST_CHOICES: isize = 0x100;

/// The enumeration of a control variable's values.
pub struct Choices(&'static Setting);

impl Choices {
    /// The one that has a handle.
    pub fn of(handle: isize) -> Answer<Choices> {
        let index = handle.wrapping_sub(FIRST_CHOICES) as usize;
        TABLE.get(index).map(Choices).ok_or(Refusal::InvalidHandle)
    }

    /// Its number of items, and its name.
    pub fn describe(&self) -> (usize, String) {
        (self.0.choices.len(), format!("{}_CHOICES", self.0.name))
    }

    /// The value and the name of an item.
    pub fn item(&self, index: i32) -> Answer<(i32, String)> {
        let name = self.0.choices.get(index as usize).ok_or(Refusal::InvalidIndex)?;
        Ok((index, (*name).to_owned()))
    }
}
