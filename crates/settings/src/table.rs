//! Every `WEFT_*` variable.

use std::num::NonZero;
use std::time::Duration;

use crate::{BadValue, Form, Setting, Size};

/// Which GPU memory other ranks may map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExportPolicy {
    /// The application's too.
    All,
    /// Only Weft's own.
    Staging,
}

/// What happens when a program's mistake is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Checking {
    /// None is looked for.
    Off,
    /// It is printed.
    On,
    /// It ends the job.
    Fatal,
}

/// A choice that can be left to Weft.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// Never.
    Off,
    /// Always.
    On,
    /// As the setting's description says.
    Auto,
}

trait Value {
    const FORM: Form;
    fn numbered(number: usize) -> Self;
}

macro_rules! choices {
    ($($type:ty: $($name:literal => $value:expr),*;)*) => {$(
        impl Value for $type {
            const FORM: Form = Form::Choice(&[$($name),*]);
            fn numbered(number: usize) -> Self {
                [$($value),*][number]
            }
        }
    )*};
}

choices! {
    bool: "off" => false, "on" => true;
    ExportPolicy: "all" => ExportPolicy::All, "staging" => ExportPolicy::Staging;
    Checking: "off" => Checking::Off, "on" => Checking::On, "fatal" => Checking::Fatal;
    Switch: "off" => Switch::Off, "on" => Switch::On, "auto" => Switch::Auto;
}

impl Value for Duration {
    const FORM: Form = Form::Count("seconds");
    fn numbered(seconds: usize) -> Duration {
        Duration::from_secs(seconds as u64)
    }
}

impl Value for Option<NonZero<usize>> {
    const FORM: Form = Form::Count("ranks");
    fn numbered(ranks: usize) -> Self {
        NonZero::new(ranks)
    }
}

impl Value for Size {
    const FORM: Form = Form::Size;
    fn numbered(bytes: usize) -> Size {
        Size(bytes)
    }
}

macro_rules! settings {
    ($($field:ident: $type:ty = $name:literal, $default:literal, $meaning:literal;)*) => {
        /// What the library reads.
        pub const TABLE: &[Setting] = &[$(
            Setting { name: $name, fallback: None, form: <$type>::FORM, default: $default, meaning: $meaning }
        ),*];

        /// The values of the [`TABLE`].
        #[derive(Debug)]
        pub struct Settings {
            $(#[doc = $meaning] pub $field: $type,)*
        }

        impl Settings {
            /// From the number of each setting's value.
            pub fn read(value: impl Fn(usize) -> Result<usize, BadValue>) -> Result<Settings, BadValue> {
                let mut index = 0..;
                Ok(Settings { $($field: <$type>::numbered(value(index.next().expect("it has no end"))?),)* })
            }
        }
    };
}

settings! {
    check: Checking = "WEFT_CHECK", "off",
        "On looks for the program's mistakes and prints them, at a large cost in speed. Fatal ends the job at the first.";
    copier: Switch = "WEFT_COPIER", "auto",
        "On has a second thread share the long host copies that an MPI call makes. Auto does so where the ranks of a node have two cores each.";
    gpu: bool = "WEFT_GPU", "on",
        "Off takes every buffer for host memory, and never calls the CUDA driver.";
    gpu_courier: bool = "WEFT_GPU_COURIER", "on",
        "Off never lets a kernel of Weft's stay on the GPU between the messages of a dense run, which then take some microseconds longer each.";
    gpu_export: ExportPolicy = "WEFT_GPU_EXPORT", "all",
        "Which GPU memory other ranks may map. With staging, they never map the application's.";
    gpu_idle_test: bool = "WEFT_GPU_IDLE_TEST", "on",
        "Off never asks whether a whole context is idle, which can end a graph capture. It implies WEFT_GPU_EXPORT=staging.";
    gpu_kernels: bool = "WEFT_GPU_KERNELS", "on",
        "Off launches no kernel: copy engines move the data and the CPU reduces it.";
    gpu_staging: Size = "WEFT_GPU_STAGING", "64 MiB",
        "The most GPU memory that Weft takes in each context, for staging and scratch space. It is rounded down to a multiple of 2 MiB. With 0, host memory serves instead.";
    gpu_sync: bool = "WEFT_GPU_SYNC", "off",
        "On makes every call wait for the work on CUDA's default stream before it touches a GPU or pinned buffer.";
    network_gpu: Switch = "WEFT_NETWORK_GPU", "auto",
        "On asks libfabric for an adapter that reaches GPU memory, for which libfabric initialises CUDA. Auto does so if the program has loaded the CUDA driver before MPI starts.";
    network_ports: bool = "WEFT_NETWORK_PORTS", "off",
        "On lets jobs on other nodes connect to the ports of a job that Weft's mpiexec runs on one node. Every other job's ports allow that anyway.";
    network_timeout: Duration = "WEFT_NETWORK_TIMEOUT", "20",
        "For how many seconds a rank on another node may leave this one unanswered before the job ends. With 0 there is no limit, as a debugger needs.";
    ranks_per_node: Option<NonZero<usize>> = "WEFT_RANKS_PER_NODE", "0",
        "Cuts the job into runs of so many ranks, which reach each other through the network even on one machine. With 1 every message takes the network. With 0 only the real nodes count.";
    report: bool = "WEFT_REPORT", "off",
        "On has each rank print, in MPI_Finalize, the routes that its messages took.";
    shared_cache: Switch = "WEFT_SHARED_CACHE", "auto",
        "On takes the cores of a node's ranks to share a cache, so that long host messages go faster in two copies than in one. Auto measures that on AMD processors, and is off on others.";
    single_copy: bool = "WEFT_SINGLE_COPY", "on",
        "Off sends large host messages through shared memory, and never reads or writes another process.";
}

const fn compiler(
    [name, fallback]: [&'static str; 2],
    default: &'static str,
    meaning: &'static str,
) -> Setting {
    Setting { name, fallback: Some(fallback), form: Form::Text("a command"), default, meaning }
}

/// What the tools read.
pub const TOOLS: &[Setting] = &[
    compiler(
        ["WEFT_CC", "MPICH_CC"],
        "cc",
        "The compiler that mpicc runs. If it is unset, MPICH_CC counts.",
    ),
    compiler(
        ["WEFT_CXX", "MPICH_CXX"],
        "c++",
        "The compiler that mpicxx runs. If it is unset, MPICH_CXX counts.",
    ),
    compiler(
        ["WEFT_FC", "MPICH_FC"],
        "gfortran",
        "The compiler that mpifort runs. If it is unset, MPICH_FC counts, and for mpif77 first MPICH_F77.",
    ),
    Setting {
        name: "WEFT_WHEEL_TREE",
        fallback: None,
        form: Form::Text("a folder"),
        default: "none",
        meaning: "For building Weft's wheel: an installed tree to pack, in place of a new build.",
    },
];
