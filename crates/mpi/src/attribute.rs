//! Attributes: words that a program caches on an object, with callbacks to copy and delete them.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Kind, Object, Result, ensure};

/// An attribute's value. Each language sees one that another has set in its own way.
#[derive(Clone, Debug)]
pub enum Value {
    /// A pointer from C. Fortran sees its address.
    Pointer(usize),
    /// An integer from Fortran. C sees a pointer to it.
    Integer(Arc<isize>),
}

impl Value {
    /// What C sees, which is valid while the attribute is set.
    pub fn pointer(&self) -> usize {
        match self {
            Value::Pointer(address) => *address,
            Value::Integer(integer) => Arc::as_ptr(integer) as usize,
        }
    }

    /// The bits of what Fortran sees.
    pub fn integer(&self) -> usize {
        match self {
            Value::Pointer(address) => *address,
            Value::Integer(integer) => **integer as usize,
        }
    }
}

impl From<usize> for Value {
    fn from(address: usize) -> Value {
        Value::Pointer(address)
    }
}

/// Gives the value that a duplicate of the object should have, if it should have one.
pub type CopyAttribute = Box<dyn Fn(Object, &Value) -> Result<Option<Value>> + Send + Sync>;
/// Releases a value.
pub type DeleteAttribute = Box<dyn Fn(Object, &Value) -> Result<()> + Send + Sync>;

/// An attribute's key.
pub struct Keyval {
    /// The objects that it is for.
    pub kind: Kind,
    /// Called when an object is duplicated.
    pub copy: CopyAttribute,
    /// Called when a value is replaced or deleted, or its object is freed.
    pub delete: DeleteAttribute,
}

impl Keyval {
    /// Fails unless the key is for this kind of object.
    pub fn check(&self, kind: Kind) -> Result<()> {
        ensure!(
            self.kind == kind,
            Keyval,
            "keyval is for {}, not {}",
            self.kind.plural(),
            kind.plural()
        );
        Ok(())
    }
}

/// One object's attributes, oldest first.
#[derive(Default)]
pub struct Attributes(Mutex<Vec<(Arc<Keyval>, Value)>>);

impl Attributes {
    fn get(&self, keyval: &Arc<Keyval>) -> Option<Value> {
        self.0.lock().iter().find(|(key, _)| Arc::ptr_eq(key, keyval)).map(|entry| entry.1.clone())
    }

    fn newest(&self) -> Option<Arc<Keyval>> {
        self.0.lock().last().map(|(key, _)| key.clone())
    }
}

/// An object that has attributes.
pub trait Attributed: Sized {
    /// The object as callbacks see it, and its attributes.
    fn attributes(&self) -> (Object<'_>, &Attributes);

    /// The value under a key, as C sees it.
    fn attribute(&self, keyval: &Arc<Keyval>) -> Result<Option<usize>> {
        Ok(self.value(keyval)?.map(|value| value.pointer()))
    }

    /// The value under a key.
    fn value(&self, keyval: &Arc<Keyval>) -> Result<Option<Value>> {
        let (object, attributes) = self.attributes();
        keyval.check(object.kind())?;
        Ok(attributes.get(keyval))
    }

    /// Sets the value under a key, after deleting the old one.
    fn set_attribute(&self, keyval: &Arc<Keyval>, value: impl Into<Value>) -> Result<()> {
        self.delete_attribute(keyval)?;
        self.attributes().1.0.lock().push((keyval.clone(), value.into()));
        Ok(())
    }

    /// Deletes the value under a key. If the callback fails, the value stays.
    fn delete_attribute(&self, keyval: &Arc<Keyval>) -> Result<()> {
        if let Some(value) = self.value(keyval)? {
            let (object, attributes) = self.attributes();
            (keyval.delete)(object, &value)?;
            attributes.0.lock().retain(|(key, _)| !Arc::ptr_eq(key, keyval));
        }
        Ok(())
    }

    /// Deletes every value, newest first, and any that the callbacks add meanwhile.
    fn delete_attributes(&self) -> Result<()> {
        while let Some(keyval) = self.attributes().1.newest() {
            self.delete_attribute(&keyval)?;
        }
        Ok(())
    }

    /// Gives a new duplicate its values. If a callback fails, those already copied are deleted.
    fn copy_attributes(&self, duplicate: &Self) -> Result<()> {
        let (object, attributes) = self.attributes();
        let entries = attributes.0.lock().clone();
        for (keyval, value) in entries {
            match (keyval.copy)(object, &value) {
                Ok(copy) => {
                    duplicate.attributes().1.0.lock().extend(copy.map(|copy| (keyval, copy)))
                }
                Err(error) => return duplicate.delete_attributes().and(Err(error)),
            }
        }
        Ok(())
    }
}
