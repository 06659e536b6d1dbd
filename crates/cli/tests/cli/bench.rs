//! `weft bench` on host memory. The process tests run it on a GPU's.

use serde_json::Value;

use super::*;

fn bench(options: &str) -> Command {
    weft(&format!("bench --time 0.001 {options}"))
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn points(json: &Value) -> &[Value] {
    json["results"].as_array().unwrap()
}

#[test]
fn each_test_has_a_table_with_a_row_for_each_size() {
    let output = bench("-t latency,allreduce -s 64k,6").output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    let text = String::from_utf8(output.stdout).unwrap();
    let [header, latency, allreduce, ..] = Vec::from_iter(text.split("\n\n"))[..] else {
        panic!("{text}")
    };
    assert!(header.contains(", 2 ranks on ") && header.contains("GPU: none, since "), "{header}");
    assert!(latency.starts_with("latency in µs") && allreduce.starts_with("allreduce in µs"));
    // A sum has whole floats.
    for (table, sizes) in [(latency, ["6 B", "64 KiB"]), (allreduce, ["8 B", "64 KiB"])] {
        assert_eq!(table.lines().count(), 4, "{table}");
        for (line, size) in table.lines().skip(2).zip(sizes) {
            let cell = Vec::from_iter(line.trim().strip_prefix(size).unwrap().split_whitespace());
            assert!(cell[0].parse::<f64>().unwrap() > 0.0 && cell[1].starts_with('±'), "{line}");
        }
    }
    assert!(latency.lines().nth(2).unwrap().ends_with(" eager"), "{latency}");
}

#[test]
fn json_has_every_test_and_figures_that_fit_each_other() {
    let mut command = bench("-n 3 -t all -s 8,100k --json");
    let json = parsed(&succeeds(command.env("WEFT_SINGLE_COPY", "0")));
    assert_eq!(json["machine"]["ranks"], 3);
    assert_eq!(json["machine"]["settings"], parsed(r#"{"WEFT_SINGLE_COPY": "off"}"#));
    assert_eq!(json["failures"], parsed("[]"));
    let tests = "latency bandwidth allreduce reduce reduce-scatter bcast allgather alltoall";
    let wanted = tests.split(' ').flat_map(|test| [(test, 8), (test, 100 << 10)]);
    assert_eq!(points(&json).len(), wanted.clone().count());
    for (point, (test, bytes)) in points(&json).iter().zip(wanted) {
        assert!(point["test"] == test && point["bytes"] == bytes && point["memory"] == "host");
        let [low, median, high, rate] =
            ["lower_quartile_us", "median_us", "upper_quartile_us", "gb_per_s"]
                .map(|key| point[key].as_f64().unwrap());
        assert!(0.0 < low && low <= median && median <= high, "{point}");
        assert!((rate * median * 1e3 / f64::from(bytes) - 1.0).abs() < 1e-9, "{point}");
        let route = if bytes == 8 { "eager" } else { "host-staged" };
        let is_pair = ["latency", "bandwidth"].contains(&test);
        assert_eq!(point["route"].as_str(), is_pair.then_some(route));
    }
}

#[test]
fn the_plot_has_a_mark_for_each_result_in_its_place() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = bench("-t latency,bandwidth,bcast -s 8,1k,1M --json --plot a.svg");
    let json = parsed(&succeeds(command.current_dir(&folder)));
    let text = fs::read_to_string(folder.path().join("a.svg")).unwrap();
    let plot = roxmltree::Document::parse(&text).unwrap();
    let [width, height] = ["width", "height"]
        .map(|name| plot.root_element().attribute(name).unwrap().parse::<f64>().unwrap());
    for (test, figure) in [("latency", "median_us"), ("bandwidth", "gb_per_s")] {
        let tips = plot.descendants().filter(|node| node.has_tag_name("title"));
        let tips = tips.filter(|tip| tip.text().unwrap().starts_with(&format!("{test}, host, ")));
        let marks = Vec::from_iter(tips.map(|tip| {
            let path = tip.parent().unwrap().attribute("d").unwrap();
            let (x, y) = path[1..path.find('m').unwrap()].split_once(' ').unwrap();
            (x.parse::<f64>().unwrap(), y.parse::<f64>().unwrap())
        }));
        let values = points(&json).iter().filter(|point| point["test"] == test);
        let values = Vec::from_iter(values.map(|point| point[figure].as_f64().unwrap().ln()));
        assert_eq!(marks.len(), 3);
        assert!(marks.iter().all(|(x, y)| (0.0..width).contains(x) && (0.0..height).contains(y)));
        // Both axes are logarithmic, and more is further right or up.
        assert!(((marks[1].0 - marks[0].0) / (marks[2].0 - marks[0].0) - 7.0 / 17.0).abs() < 0.01);
        let mut heights =
            Vec::from_iter(values.iter().zip(&marks).map(|(value, it)| (value, it.1)));
        heights.sort_by(|a, b| a.0.total_cmp(b.0));
        assert!(heights.is_sorted_by(|lower, higher| lower.1 >= higher.1), "{heights:?}");
    }
    for label in ["bcast", "time (µs)", "bandwidth (GB/s)", "message size", "8 B"] {
        assert!(plot.descendants().any(|node| node.text() == Some(label)), "{label}");
    }
}

#[test]
fn a_terminal_sees_a_progress_bar() {
    let line = format!("'{WEFT}' bench -m host -t latency -s 8,16,32 --time 0.1 --json >/dev/null");
    let mut terminal = Command::new("script");
    terminal.args(["-qec", &line, "/dev/null"]).env("TERM", "xterm").env("MPIEXEC_TIMEOUT", "120");
    let screen = succeeds(terminal.stdin(Stdio::null()));
    assert!(screen.contains("2/3 latency, host, 32 B"), "{screen:?}");
}

#[test]
fn under_a_launcher_one_rank_speaks() {
    let under = |ranks, options| weft(&format!("mpiexec -n {ranks} WEFT bench {options}"));
    let json = parsed(&succeeds(&mut under(3, "-t bcast -s 8 --time 0.001 --json")));
    assert!(json["machine"]["ranks"] == 3 && points(&json).len() == 1, "{json}");
    fails(&mut under(1, ""), 1, "this job has 1 rank");
    fails(&mut under(2, "-n 3"), 1, "-n is 3, but the launcher has started 2 ranks");
}

#[test]
fn bad_input_is_refused_before_anything_is_measured() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("old.svg"), "kept").unwrap();
    for (options, status, message) in [
        ("-m devcie", 2, "no kind of memory is called `devcie`; the nearest is `device`"),
        ("-m host:", 2, "no kind of memory is called ``"),
        ("-t all_reduce", 2, "the nearest is `allreduce`"),
        ("-s 0", 2, "a size is at least 1 byte"),
        ("-s 1M..1k", 2, "the smaller size comes first"),
        ("-s lots", 2, "`lots` is not a size"),
        ("-n 1", 2, "--ranks"),
        ("--time NaN", 2, "give seconds from"),
        ("--plot a.png", 1, "the plot is SVG, so name it `a.svg`"),
        ("--plot nowhere/a.svg", 1, "cannot write the plot to `nowhere/a.svg`"),
        ("-m pool --plot old.svg", 1, "pool memory needs a GPU"),
        ("-m host:device --plot new.svg", 1, "rank 1: device memory needs a GPU"),
    ] {
        let mut command = weft(&format!("bench {options}"));
        assert_eq!(fails(command.current_dir(&folder), status, message), "");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(folder.path().join("old.svg")).unwrap(), "kept");
}

#[test]
fn a_size_that_no_machine_has_room_for_is_a_failure() {
    let json = parsed(&fails(&mut bench("-t latency -s 4T --json"), 1, "GiB of host memory"));
    assert!(points(&json).is_empty() && json["failures"].as_array().unwrap().len() == 1, "{json}");
}

#[test]
fn tasks_that_cannot_find_each_other_start_no_jobs_of_their_own() {
    fails(bench("-t latency -s 8").env("SLURM_STEP_NUM_TASKS", "4"), 1, "--mpi=pmi2");
}
