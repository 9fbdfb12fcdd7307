//! The facts by which a loss is explained.

use std::path::Path;

use gpuhedge_base::math::LANES;
use gpuhedge_scenario::plan::Plan;
use gpuhedge_simulation::{
    engine::{Block, Engine},
    measure::causes::{Fact, FactRecorder},
};

#[test]
fn a_gpus_edge_is_over_the_rivals_that_run_on_its_own_path() {
    let text = r#"
        start = 2027-01-01
        months = 6
        gpu = { h100.on_demand = 4, h200.on_demand = 5, b200.on_demand = 7 }
        workload.chat = { requests_per_day = "9M", input_tokens = 900, output_tokens = 300, throughput = { h100 = 400, h200 = 900, b200 = 1800 } }
        shift.big = { chance = "50%", between = [0, 0], throughput = { h100 = 0 } }
    "#;
    let plan = Plan::parse(text, Path::new("test.toml"), &[]).unwrap();
    let facts = FactRecorder::new(&plan, LANES);
    let (b200, _) = plan.resources.gpus().find(|&(gpu, _)| plan.resources[gpu].name == "b200").unwrap();
    let mut shifted = 0;
    for path in 0..LANES {
        let read = |block: &Block, lane| {
            [Fact::Start(0), Fact::Speed(b200)].map(|fact| facts.value(fact, block)[lane])
        };
        let [start, edge] = Engine::new(&plan).read_path((path, LANES), read).unwrap();
        // The H200 alone, or the geometric mean of 400 and 900.
        let rivals = if start.is_finite() { 900.0 } else { 600.0 };
        assert!((edge.exp() - 1800.0 / rivals).abs() < 1e-9, "the log of the edge is {edge} on path {path}");
        shifted += usize::from(start.is_finite());
    }
    assert!((1..LANES).contains(&shifted), "the block must have paths of both kinds");
}
