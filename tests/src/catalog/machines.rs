//! The stand-in's personalities, and Weft's own settings.

use crate::case::Settings;

pub(super) const PRE_PASCAL: Settings = &[("STANDIN_PRE_PASCAL", "1")];
pub(super) const MPS: Settings = &[("STANDIN_MPS", "1")];
pub(super) const NO_PTX: Settings = &[("STANDIN_REJECT_PTX", "1")];
pub(super) const TWO_GPUS: Settings = &[("STANDIN_GPUS", "2")];
pub(super) const FOUR_GPUS: Settings = &[("STANDIN_GPUS", "4")];
pub(super) const FOUR_APART: Settings = &[("STANDIN_GPUS", "4"), ("STANDIN_PEER_ACCESS", "0")];
pub(super) const HIDDEN: Settings = &[("STANDIN_GPUS", "4"), ("STANDIN_HIDDEN_PEERS", "1")];
pub(super) const HIDDEN_APART: Settings =
    &[("STANDIN_GPUS", "4"), ("STANDIN_HIDDEN_PEERS", "1"), ("STANDIN_PEER_ACCESS", "0")];

pub(super) const GPU_OFF: Settings = &[("WEFT_GPU", "off")];
pub(super) const ONE_CACHE: Settings = &[("WEFT_SHARED_CACHE", "on")];
pub(super) const CACHES_APART: Settings = &[("WEFT_SHARED_CACHE", "off")];
pub(super) const NO_SINGLE_COPY: Settings = &[("WEFT_SINGLE_COPY", "off")];
pub(super) const COPIER: Settings = &[("WEFT_COPIER", "on")];
pub(super) const NO_COPIER: Settings = &[("WEFT_COPIER", "off")];
pub(super) const NO_COURIER: Settings = &[("WEFT_GPU_COURIER", "off")];
pub(super) const NO_KERNELS: Settings = &[("WEFT_GPU_KERNELS", "off")];
pub(super) const EXPORT_STAGING: Settings = &[("WEFT_GPU_EXPORT", "staging")];
pub(super) const NO_IDLE_TEST: Settings = &[("WEFT_GPU_IDLE_TEST", "off")];

/// Driver calls that Weft has a way around. The matrix itself makes none of them.
pub(super) const FAILING_CALLS: [Settings; 9] = [
    &[("STANDIN_FAIL", "cuLaunchKernel")],
    &[("STANDIN_FAIL", "cuIpcGetMemHandle")],
    &[("STANDIN_FAIL", "cuIpcOpenMemHandle_v2")],
    &[("STANDIN_FAIL", "cuMemExportToShareableHandle")],
    &[("STANDIN_FAIL", "cuMemImportFromShareableHandle")],
    &[("STANDIN_FAIL", "cuMemHostRegister_v2")],
    &[("STANDIN_FAIL", "cuCtxSetFlags")],
    &[("STANDIN_FAIL", "cuStreamBatchMemOp_v2")],
    &[("STANDIN_FAIL", "cuPointerSetAttribute")],
];
