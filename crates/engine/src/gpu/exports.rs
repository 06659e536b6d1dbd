//! This rank's GPU memory that others may map, and telling them when it has been freed.

use std::ops::Range;

use rustc_hash::FxHashMap;
use slab::Slab;
use weft_gpu::{Allocation, Export, Handle, IpcHandle, Kind, Uuid, classify};
use weft_layout::Leaf;
use weft_shm::{Door, Label, SHELF_PLACES};

use super::Gpu;
use super::remote::{Head, Remote};
use crate::buffer::GpuMemory;
use crate::core::Core;
use crate::message::wire::Notice;
use crate::settings::{ExportPolicy, Settings};
use crate::{Buffer, Peer};

/// Each chunk of exported virtual memory holds a descriptor, and the application may have only 1024.
const MAX_DESCRIPTORS: usize = 256;

/// What it takes to map an export. Only the first message needs it, so none carries it.
pub(super) struct Origin {
    pub device: Uuid,
    /// Zeros for virtual memory.
    pub ipc: IpcHandle,
}

impl Origin {
    fn label(&self) -> Label {
        [&self.device[..], &self.ipc.0].concat().try_into().expect("a label holds both")
    }

    fn from_label(label: &Label) -> Option<Origin> {
        let (&device, ipc) = label.split_first_chunk()?;
        Some(Origin { device, ipc: IpcHandle(ipc.try_into().ok()?) })
    }
}

struct Entry {
    export: Export,
    place: usize,
    allocation: Allocation,
    importers: Vec<Peer>,
}

#[derive(Default)]
pub(super) struct Exports {
    entries: FxHashMap<u64, Entry>,
    /// By the ids of the first and the last chunk.
    numbers: FxHashMap<[u64; 2], u64>,
    /// The places of the shelf that are taken.
    places: Slab<()>,
    issued: u64,
    descriptors: usize,
}

impl Gpu {
    /// Whether the kind of memory and the settings let other ranks map `buffer`.
    pub(crate) fn may_export(&self, buffer: &Buffer, settings: &Settings) -> bool {
        // A mapping of the application's memory must be closed some time, which takes the gate.
        let shares_all = settings.gpu_export == ExportPolicy::All && self.keeper.can_open;
        buffer.gpu().is_some_and(|GpuMemory { allocation, .. }| {
            matches!(allocation.kind, Kind::Device | Kind::Shareable)
                && (shares_all || self.staging.owns(allocation))
        })
    }
}

impl Core {
    /// Describes a buffer on `gpu` for other ranks, if they can map it and a kernel needs no table for it.
    pub(crate) fn export(&'static self, gpu: &Gpu, buffer: &Buffer) -> Option<Remote> {
        let (allocation, operand) = (&buffer.gpu()?.allocation, buffer.operand());
        gpu.may_export(buffer, self.settings).then_some(())?;
        let strided = operand.layout.strided();
        let Leaf::Block(block) = strided.leaf else { return None };
        let export = self.export_range(gpu, allocation, buffer.span())?;
        let entry = &self.gpus.exports.borrow().entries[&export];
        let head = Head {
            job: self.node.job,
            owner: self.node.rank,
            export,
            place: entry.place.try_into().expect("a shelf is not so long"),
            is_chunked: (allocation.kind == Kind::Shareable).into(),
            is_staging: gpu.staging.owns(allocation).into(),
            offset: operand
                .base
                .wrapping_add_signed(strided.offset)
                .wrapping_sub(entry.allocation.range.start),
            block,
            start: operand.start,
            len: buffer.len(),
        };
        Some(Remote {
            head,
            loops: strided.dims.iter().map(|dim| (dim.count, dim.stride)).collect(),
        })
    }

    fn export_range(
        &'static self,
        gpu: &Gpu,
        allocation: &Allocation,
        span: Range<usize>,
    ) -> Option<u64> {
        let chunk_at = |address| Some(classify(address).ok()??.id);
        let key = match allocation.kind {
            Kind::Device => [allocation.id; 2],
            Kind::Shareable => [chunk_at(span.start)?, chunk_at(span.end - 1)?],
            Kind::Private | Kind::Managed => return None,
        };
        let known = self.gpus.exports.borrow().numbers.get(&key).copied();
        let is_whole = |number: &u64| {
            key[0] == key[1] || self.gpus.exports.borrow().entries[number].export.is_current()
        };
        if let Some(number) = known.filter(is_whole) {
            return Some(number);
        }
        self.sweep_exports();
        let mut exports = self.gpus.exports.borrow_mut();
        if exports.places.len() == SHELF_PLACES {
            return None;
        }
        let (export, handle) = if allocation.kind == Kind::Device {
            let made = Export::of_allocation(&gpu.context, allocation);
            made.inspect_err(|error| self.report.explain(&error.to_string())).ok()?
        } else {
            Export::of_chunks(
                &gpu.context,
                span,
                Door::MAX_PARCEL.min(MAX_DESCRIPTORS - exports.descriptors),
            )?
        };
        exports.issued += 1;
        let number = exports.issued;
        let ipc = match handle {
            Handle::Ipc(handle) => handle,
            Handle::Chunks(parcel) => {
                exports.descriptors += parcel.len();
                self.node.door.offer(number, parcel);
                IpcHandle([0; _])
            }
        };
        let place = exports.places.insert(());
        self.node.segment.shelf().put(place, &Origin { device: gpu.uuid(), ipc }.label());
        let allocation = Allocation { range: export.range(), ..allocation.clone() };
        exports.entries.insert(number, Entry { export, place, allocation, importers: Vec::new() });
        exports.numbers.insert(key, number);
        Some(number)
    }

    /// The owner is on this node, and keeps the export while it has a part in a transfer.
    pub(super) fn origin_of(&'static self, remote: &Head) -> Origin {
        let label = self.node.link(remote.owner).segment().shelf().get(remote.place.into());
        Origin::from_label(&label).expect("a label holds an origin")
    }

    /// The allocation behind one of this rank's own exports.
    pub(super) fn exported(&self, export: u64) -> Option<Allocation> {
        Some(self.gpus.exports.borrow().entries.get(&export)?.allocation.clone())
    }

    pub(crate) fn note_importer(&'static self, importer: Peer, export: u64) {
        match self.gpus.exports.borrow_mut().entries.get_mut(&export) {
            Some(entry) if entry.importers.contains(&importer) => {}
            Some(entry) => entry.importers.push(importer),
            None => self.notify(importer, &Notice::Freed { export }),
        }
    }

    #[inline]
    pub(crate) fn has_exports(&self) -> bool {
        !self.gpus.exports.borrow().entries.is_empty() || !self.gpus.pins.is_empty()
    }

    /// Looks for exports that the application has freed. Their memory comes back only when every
    /// importer has closed its mapping.
    pub(crate) fn sweep_exports(&'static self) {
        self.gpus.pins.sweep();
        let Exports { entries, numbers, places, descriptors, .. } =
            &mut *self.gpus.exports.borrow_mut();
        for (export, entry) in entries.extract_if(|_, entry| !entry.export.is_current()) {
            places.remove(entry.place);
            *descriptors -= self.node.door.withdraw(export);
            entry
                .importers
                .into_iter()
                .for_each(|importer| self.notify(importer, &Notice::Freed { export }));
        }
        if numbers.len() > entries.len() {
            numbers.retain(|_, number| entries.contains_key(number));
        }
    }

    pub(super) fn withdraw_exports(&self) {
        self.gpus.pins.clear();
        let Exports { entries, issued, .. } = self.gpus.exports.take();
        self.gpus.exports.borrow_mut().issued = issued;
        for export in entries.into_keys() {
            self.node.door.withdraw(export);
        }
    }
}
