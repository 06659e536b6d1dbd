//! One test: a program, how to start it, and what it must do.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::report;

/// The CUDA driver that a case runs on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Driver {
    /// The case uses no GPU.
    None,
    /// The stand-in or a real one.
    Any,
    Standin,
    /// The stand-in without the calls that came after CUDA 11.4.
    OldStandin,
    Real,
}

#[derive(Clone)]
enum Expectation {
    Prints(&'static str),
    NeverPrints(&'static str),
    /// The route report gives this route a time.
    Timed(&'static str),
    Route {
        name: &'static str,
        bytes: u64,
    },
    Work {
        name: &'static str,
        happens: bool,
    },
}

/// Environment variables.
pub(crate) type Settings = &'static [(&'static str, &'static str)];

/// Keeps libfabric's software providers off the machine's real adapters.
pub(crate) const LOOPBACK: Settings = &[("FI_TCP_IFACE", "lo"), ("FI_NET_IFACE", "lo")];

#[derive(Clone)]
pub(crate) struct Case {
    pub(crate) name: String,
    /// Zero runs the program without a launcher.
    pub(crate) ranks: usize,
    /// The subcommand of `weft` that starts the ranks.
    pub(crate) launcher: &'static str,
    /// The launcher's options, after the number of ranks.
    pub(crate) options: &'static str,
    /// A test program's name, or `weft`, then its arguments.
    pub(crate) command: Vec<String>,
    /// A test script, with its arguments, that the launcher runs under.
    pub(crate) wrapper: &'static str,
    /// A tool from the `PATH`, with its arguments, that each rank runs under.
    pub(crate) tool: &'static [&'static str],
    /// The modules that `python3` must have, if the program is a Python script.
    pub(crate) imports: Option<&'static str>,
    pub(crate) driver: Driver,
    pub(crate) environment: Vec<(&'static str, &'static str)>,
    pub(crate) limit: Duration,
    /// It measures the whole machine, so no other case may run beside it.
    pub(crate) alone: bool,
    /// The same on a real GPU only, where it would wait for the other cases' time slices.
    pub(crate) alone_on_gpu: bool,
    /// It changes its user id, or makes namespaces or control groups.
    pub(crate) needs_root: bool,
    must_fail: bool,
    expectations: Vec<Expectation>,
}

impl Case {
    pub(crate) fn new(name: impl Into<String>, ranks: usize, command: impl AsRef<str>) -> Self {
        Self {
            name: name.into(),
            ranks,
            launcher: "mpiexec",
            options: "",
            command: command.as_ref().split_whitespace().map(str::to_owned).collect(),
            wrapper: "",
            tool: &[],
            imports: None,
            driver: Driver::Any,
            environment: Vec::new(),
            limit: Duration::from_secs(60),
            alone: false,
            alone_on_gpu: false,
            needs_root: false,
            must_fail: false,
            expectations: Vec::new(),
        }
    }

    pub(crate) fn on(self, driver: Driver) -> Self {
        Self { driver, ..self }
    }

    /// Sets variables. Any that shapes the stand-in makes the case need it.
    pub(crate) fn with(mut self, settings: Settings) -> Self {
        if self.driver == Driver::Any && settings.iter().any(|s| s.0.starts_with("STANDIN_")) {
            self.driver = Driver::Standin;
        }
        self.environment.extend(settings);
        self
    }

    /// Whether it runs on the double of libfabric.
    pub(crate) fn uses_double(&self) -> bool {
        self.environment.iter().any(|(name, _)| *name == "DOUBLE_PROVIDER")
    }

    pub(crate) fn inside(self, wrapper: &'static str) -> Self {
        Self { wrapper, ..self }
    }

    pub(crate) fn under(self, tool: &'static [&'static str]) -> Self {
        Self { tool, ..self }
    }

    /// Runs a script through mpi4py, so that an exception on one rank ends the job.
    pub(crate) fn importing(self, modules: &'static str) -> Self {
        Self { imports: Some(modules), ..self.under(&["python3", "-m", "mpi4py"]) }
    }

    pub(crate) fn launched_with(self, options: &'static str) -> Self {
        Self { options, ..self }
    }

    /// Has `weft run` start it.
    pub(crate) fn redirected(self) -> Self {
        Self { launcher: "run", ..self }
    }

    pub(crate) fn within(self, seconds: u64) -> Self {
        Self { limit: Duration::from_secs(seconds), ..self }
    }

    pub(crate) fn alone(self) -> Self {
        Self { alone: true, ..self }
    }

    pub(crate) fn alone_on_gpu(self) -> Self {
        Self { alone_on_gpu: true, ..self }
    }

    pub(crate) fn prints(self, text: &'static str) -> Self {
        self.expecting(Expectation::Prints(text))
    }

    pub(crate) fn never_prints(self, text: &'static str) -> Self {
        self.expecting(Expectation::NeverPrints(text))
    }

    pub(crate) fn timed(self, route: &'static str) -> Self {
        self.with(&[("WEFT_REPORT", "1")]).expecting(Expectation::Timed(route))
    }

    /// The same with runs of so many ranks as nodes, where it takes other routes than on one node.
    pub(crate) fn across_nodes(mut self, ranks_per_node: &'static str) -> Self {
        self.expectations
            .retain(|it| matches!(it, Expectation::Prints(_) | Expectation::NeverPrints(_)));
        self.environment.push(("WEFT_RANKS_PER_NODE", ranks_per_node));
        self.with(LOOPBACK)
    }

    /// Whether it runs on a real libfabric.
    pub(crate) fn uses_libfabric(&self) -> bool {
        !self.uses_double() && self.environment.iter().any(|(name, _)| *name == "FI_TCP_IFACE")
    }

    pub(crate) fn needing_root(self) -> Self {
        Self { needs_root: true, ..self }
    }

    pub(crate) fn renamed(self, name: String) -> Self {
        Self { name, ..self }
    }

    pub(crate) fn fails_with(self, text: &'static str) -> Self {
        Self { must_fail: true, ..self.prints(text) }
    }

    /// The route report shows this many bytes on the named route.
    pub(crate) fn routes(self, name: &'static str, bytes: u64) -> Self {
        self.with(&[("WEFT_REPORT", "1")]).expecting(Expectation::Route { name, bytes })
    }

    /// The route report shows some, or none, of the named kind of GPU work.
    pub(crate) fn work(self, name: &'static str, happens: bool) -> Self {
        self.with(&[("WEFT_REPORT", "1")]).expecting(Expectation::Work { name, happens })
    }

    fn expecting(mut self, expectation: Expectation) -> Self {
        self.expectations.push(expectation);
        self
    }

    /// Judges a job that ended by itself. The last line of `output` says how.
    pub(crate) fn judge(&self, succeeded: bool, output: &str) -> Result<()> {
        match (succeeded, self.must_fail) {
            (false, false) => bail!("the job failed"),
            (true, true) => bail!("the job should have failed"),
            _ => self.expectations.iter().try_for_each(|expectation| expectation.check(output)),
        }
    }
}

impl Expectation {
    fn check(&self, output: &str) -> Result<()> {
        match *self {
            Self::Prints(text) => ensure!(output.contains(text), "the job did not print {text:?}"),
            Self::NeverPrints(text) => ensure!(!output.contains(text), "the job printed {text:?}"),
            Self::Timed(name) => {
                ensure!(report::is_timed(output, name), "the {name} route has no time")
            }
            Self::Route { name, bytes } => {
                // The library's own messages are eager, and small.
                let spare = if name == "eager" { 1024 } else { 0 };
                let found = report::total(output, "route", name).bytes;
                ensure!(
                    (bytes..=bytes + spare).contains(&found),
                    "the {name} route carried {found} bytes, not {bytes}"
                );
            }
            Self::Work { name, happens } => {
                let jobs = report::total(output, "work", name).count;
                ensure!((jobs > 0) == happens, "the report shows {jobs} jobs of {name} work");
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_must_be_the_expected_one() {
        let case = Case::new("name", 2, "program").fails_with("rank 1");
        assert!(case.judge(false, "rank 1 was killed").is_ok());
        assert!(case.judge(false, "rank 0 was killed").is_err());
        assert!(case.judge(true, "rank 1 was killed").is_err());
    }

    #[test]
    fn a_route_must_carry_all_the_bytes() {
        let case = Case::new("name", 2, "program").routes("mapped", 64);
        assert!(case.judge(true, "weft: rank 1 route mapped: 2 messages, 64 bytes").is_ok());
        assert!(case.judge(true, "weft: rank 1 route mapped: 1 messages, 32 bytes").is_err());
        assert!(case.judge(true, "").is_err());
    }
}
