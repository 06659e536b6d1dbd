//! The CUDA driver: pointer kinds, contexts, copies, kernels, export and import.
