//! Categories: one for the settings, one for each group of the report's lines, and one that holds those.

use super::{Answer, Control, Meter, Refusal};

const CATEGORIES: [(&str, &str); 4] = [
    ("weft", "Everything that Weft offers to tools."),
    ("settings", "The WEFT_ variables, which can be written until MPI starts."),
    ("route", "The messages that this process received, by the way that they came."),
    ("work", "The copies and reductions of GPU memory, by who did them."),
];

/// A category.
#[derive(Clone, Copy)]
pub struct Category(usize);

impl Category {
    /// How many there are.
    pub const COUNT: usize = CATEGORIES.len();
    /// A number that would grow if they changed, which they never do.
    pub const EDITION: usize = 1;

    /// The one at an index.
    pub fn at(index: usize) -> Answer<Category> {
        (index < Category::COUNT).then_some(Category(index)).ok_or(Refusal::InvalidIndex)
    }

    /// The index of the one that has a name.
    pub fn find(name: &str) -> Answer<usize> {
        CATEGORIES.iter().position(|category| category.0 == name).ok_or(Refusal::InvalidName)
    }

    fn name(self) -> &'static str {
        CATEGORIES[self.0].0
    }

    /// Its name and meaning, and its numbers of control variables, performance variables and categories.
    pub fn describe(self) -> (String, String, usize, usize, usize) {
        let (name, meaning) = CATEGORIES[self.0];
        let (controls, meters) = (self.controls().len(), self.meters().len());
        (name.to_owned(), meaning.to_owned(), controls, meters, self.categories().len())
    }

    /// The indices of its control variables.
    pub fn controls(self) -> Vec<usize> {
        (0..Control::COUNT).filter(|_| self.name() == "settings").collect()
    }

    /// The indices of its performance variables.
    pub fn meters(self) -> Vec<usize> {
        Meter::in_group(self.name())
    }

    /// The indices of its events.
    pub fn events(self) -> Vec<usize> {
        Vec::new()
    }

    /// The indices of the categories in it.
    pub fn categories(self) -> Vec<usize> {
        (1..Category::COUNT).filter(|_| self.name() == "weft").collect()
    }
}
