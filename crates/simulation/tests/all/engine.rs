//! The fast solvers against the general one, and that nothing sees ahead.

use std::path::Path;

use gpuhedge_base::math::{LANES, Lanes};
use gpuhedge_scenario::{
    file::Override,
    index::Month,
    instrument::Amendment,
    metric::{Metric, Unit},
    plan::{Margin, Plan, Purchase},
};
use gpuhedge_testing::seeded;
use proptest::prelude::*;
use serde_json::Value;

use gpuhedge_scenario::plan::effort::Approximation;
use gpuhedge_simulation::engine::{Block, Engine};

const SCENARIO: &str = r#"
    start = 2027-01-01
    months = 18
    market = { drift = "-40% to 30%", volatility = "30%" }
    gpu.h100 = { on_demand = 4, spot = 2, spot_supply = "60%", volatility = "30%" }
    gpu.h200 = { on_demand = 5, volatility = "30%" }
    gpu.b200 = { on_demand = 8, supply = "90%" }
    [workload]
    api = { gpus = { h100 = 90, h200 = 70, b200 = 45 }, profile = "business-hours", volatility = "60%", switch_months = 2 }
    evals = { gpus = { h100 = 30, h200 = 27 }, when_full = "queue", volatility = "60%", interruptible = true }
    [offer]
    old = { gpu = "h100", months = 6, rate = 2.6, exit = { after = 1, fee = "10%" }, prepay = "20%" }
    new = { gpu = "h200", months = 6, rate = 3.2, swap = { after = 1, to = ["b200"], fee = "2%" } }
    big = { gpu = "b200", months = 6, rate = 5.5, resale = { share = "80%", at = "60%" }, delay_days = "2 to 30" }
    [strategy]
    mix.buy = [{ offer = "old", gpus = 40, renew = true }, { offer = "new", gpus = 32, renew = true }, { offer = "big", gpus = 16 }]
    ladder.ladder = { offers = ["old", "new", "big"], every = 2 }
"#;

fn plan(settings: &[String]) -> Plan {
    let settings: Vec<Override> = settings.iter().map(|setting| setting.parse().unwrap()).collect();
    Plan::parse(SCENARIO, Path::new("test.toml"), &settings).unwrap()
}

/// For each month and strategy: the GPUs held of each type, and what is owed.
fn decisions(plan: &Plan) -> Vec<Vec<Lanes>> {
    let read = |months: &mut Vec<Vec<Lanes>>, block: &Block| {
        let of = |month: Month| {
            block.ledgers.iter().flat_map(move |ledger| {
                ledger.months[month].held.iter().copied().chain([ledger.months[month].owed])
            })
        };
        *months = plan.each_month().map(|month| of(month).collect()).collect();
    };
    let mut all = Vec::new();
    Engine::new(plan).with_monthly_detail().observe(0..16, Vec::new, read, |months| all = months).unwrap();
    all
}

fn assert_alike(a: &Value, b: &Value, path: &str) {
    match (a, b) {
        (Value::Object(a), _) => {
            a.iter().for_each(|(key, a)| assert_alike(a, &b[key], &format!("{path}.{key}")))
        }
        (Value::Array(a), _) => {
            a.iter().enumerate().for_each(|(at, a)| assert_alike(a, &b[at], &format!("{path}.{at}")))
        }
        _ => match a.as_f64().zip(b.as_f64()) {
            Some((a, b)) => assert!((a - b).abs() <= 1e-6 * b.abs() + 1e-2, "{path}: {a} against {b}"),
            None => assert_eq!(a, b, "{path}"),
        },
    }
}

fn assert_agrees_with_reference(plan: &Plan) {
    let (fast, general) =
        (Engine::new(plan).run(27).unwrap(), Engine::new(plan).by_reference().run(27).unwrap());
    // The means behind the layers, the chargeback, the contracts and the waterfall.
    let [means, reference] = [&fast, &general]
        .map(|all| serde_json::to_value(gpuhedge_simulation::measure::strategies(plan, all)).unwrap());
    assert_alike(&means, &reference, "");
    for (fast, general) in fast.strategies.iter().zip(&general.strategies).skip(1) {
        for metric in Metric::ALL {
            let least = if metric.unit() == Unit::Money { 1e6 } else { 1.0 };
            let [fast, general] =
                [fast, general].map(|outcomes| outcomes.column(metric, None).values().unwrap());
            for (a, b) in fast.iter().zip(general) {
                let agree = (a - b).abs() <= 1e-7 * b.abs().max(least) || (a.is_nan() && b.is_nan());
                assert!(agree, "{metric:?}: {a} against {b}");
            }
        }
    }
}

/// A workload's table. Its GPUs' speeds often repeat another's, which makes ties.
fn workloads(kinds: &'static [&'static str]) -> impl Strategy<Value = String> {
    let speed = || prop_oneof![Just(1.0), 0.7..1.4];
    let profile = prop::collection::vec(prop_oneof![1 => Just(0.0), 6 => 0.1..3.0], 23);
    (5.0..60.0, speed(), prop::option::weighted(0.8, speed()), profile, prop::sample::select(kinds)).prop_map(
        |(size, h200, b200, mut profile, when_full): (f64, f64, Option<f64>, Vec<f64>, _)| {
            let b200 = b200.map_or(String::new(), |speed| format!(", b200 = {}", size / 2.1 / speed));
            let gpus = format!("{{ h100 = {size}, h200 = {}{b200} }}", size / 1.2 / h200);
            profile.push(1.0);
            format!(
                "{{ gpus = {gpus}, profile = {profile:?}, when_full = '{when_full}', volatility = '60%' }}"
            )
        },
    )
}

/// Workloads `w0`, `w1` and so on, with one strategy of purchases: each an offer, a size and whom it is for.
fn fleet(workloads: &[String], buys: &[(&str, u32, &str)]) -> Plan {
    let workloads: Vec<_> =
        workloads.iter().enumerate().map(|(index, table)| format!("w{index} = {table}")).collect();
    let buy = |(offer, nodes, whom): &(&str, u32, &str)| {
        format!("{{ offer = '{offer}', gpus = {}{whom} }}", 8 * nodes)
    };
    plan(&[
        "months=4".into(),
        format!("workload={{ {} }}", workloads.join(", ")),
        format!("strategy={{ mix.buy = [{}] }}", buys.iter().map(buy).collect::<Vec<_>>().join(", ")),
    ])
}

/// With `burstiness` the two differ by method: one uses Black's formula, and the other averages over points.
#[test]
fn every_shipped_scenario_without_burstiness_agrees_with_the_general_solver() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scenarios");
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let plans = files
        .filter(|file| file.extension().is_some_and(|kind| kind == "toml") && !file.ends_with("_market.toml"))
        .map(|file| read(&file, &[]));
    let calm: Vec<_> =
        plans.filter(|plan| plan.workloads.iter().all(|own| plan.inputs.is_zero(own.burstiness))).collect();
    assert!(calm.len() >= 5);
    // Only the general solver would place a lone workload on a sample of the hours.
    calm.into_iter()
        .for_each(|plan| assert_agrees_with_reference(&Plan { sampled_weeks: Vec::new(), ..plan }));
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn the_solver_for_one_pool_agrees_with_the_general_one(
        workloads in prop::collection::vec(workloads(&["burst", "burst", "drop", "queue"]), 2..=5),
        offer in prop::sample::select(&["old", "new", "big"]),
        nodes in 1..20u32,
    ) {
        assert_agrees_with_reference(&fleet(&workloads, &[(offer, nodes, "")]));
    }

    #[test]
    fn the_solver_for_two_workloads_agrees_with_the_general_one(
        workloads in prop::collection::vec(workloads(&["burst", "burst", "drop"]), 2),
        buys in prop::collection::vec((prop::sample::select(&["old", "new", "big"]), 1..6u32, prop::bool::weighted(0.3)), 2..=5),
        // If both had pools of their own, they could tie in ways that no rule settles.
        owner in prop::sample::select(&[", for = 'w0'", ", for = 'w1'"]),
    ) {
        let buys: Vec<_> = buys.into_iter().map(|(offer, nodes, is_own)| (offer, nodes, if is_own { owner } else { "" })).collect();
        assert_agrees_with_reference(&fleet(&workloads, &buys));
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_vector_solver_agrees_with_the_general_one_on_every_path(seed in 0..1000u32, queue in 1.0..80.0f64, resale in 0.0..1.0f64, is_alone: bool) {
        let sizes = format!("workload.evals.gpus={{ h100 = {queue}, h200 = {} }}", 0.9 * queue);
        let mut settings = vec![format!("seed={seed}"), sizes, format!("offer.big.resale.at={resale}")];
        if is_alone {
            settings.push("workload={ api = { gpus = { h100 = 90, h200 = 70, b200 = 45 }, profile = 'consumer', volatility = '60%', interruptible = true, switch_months = 1 } }".into());
            settings.push("offer.big={ gpu = 'b200', months = 6, rate = 5.5 }".into());
            settings.push("offer.old.prepay=0".into());
        }
        assert_agrees_with_reference(&plan(&settings));
    }

    /// Prices are seen in their own month, and demand and throughput a month later.
    #[test]
    fn changing_a_path_after_a_month_changes_no_decision_up_to_it(seed in 0..1000u32, month in 1..14usize) {
        let with = |price: &str, demand: &str, throughput: &str| decisions(&plan(&[
            format!("seed={seed}"),
            format!("shift.price={{ between = [{0}, {0}], price = '{price}', on_gpus = 'h100' }}", month + 1),
            format!("shift.work={{ between = [{month}, {month}], demand = '{demand}', throughput = {{ h200 = '{throughput}' }} }}"),
        ]));
        let (calm, changed) = (with("0%", "0%", "0%"), with("-60%", "-70%", "+80%"));
        prop_assert_eq!(&calm[..=month], &changed[..=month]);
        prop_assert_ne!(&calm[month + 1..], &changed[month + 1..]);
    }
}

fn the_fleet(settings: &[String]) -> Plan {
    let settings: Vec<Override> = settings.iter().map(|setting| setting.parse().unwrap()).collect();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../benches/fleet.toml"), &settings)
}

fn read(file: &Path, settings: &[Override]) -> Plan {
    Plan::resolve(&gpuhedge_scenario::file::read(file, settings).unwrap(), None).unwrap()
}

/// The largest relative differences in cost between two plans: of a strategy's mean, and of a path.
fn cost_errors(rough: &Plan, exact: &Plan, paths: usize) -> (f64, f64) {
    let [rough, exact] = [rough, exact].map(|plan| Engine::new(plan).run(paths).unwrap());
    let (mut of_mean, mut of_path) = (0.0_f64, 0.0_f64);
    for (rough, exact) in rough.strategies.iter().zip(&exact.strategies) {
        let [rough, exact] =
            [rough, exact].map(|outcomes| outcomes.column(Metric::Cost, None).values().unwrap());
        of_mean = of_mean.max((rough.iter().sum::<f64>() / exact.iter().sum::<f64>() - 1.0).abs());
        of_path = rough.iter().zip(exact).map(|(a, b)| (a / b - 1.0).abs()).fold(of_path, f64::max);
    }
    (of_mean, of_path)
}

#[test]
fn sampled_hours_keep_a_mean_cost_within_a_thousandth_and_a_path_within_five() {
    let bursty = |level: &str| {
        ["chat", "code", "agents", "search", "etl", "notebooks"]
            .map(|name| format!("workload.{name}.burstiness={level}"))
            .to_vec()
    };
    let few = "strategy={ yearly.ladder = { offers = ['b200-1y', 'h100-1y'], every = 12 } }".to_owned();
    for settings in
        [Vec::new(), [bursty("30%"), vec![few.clone()]].concat(), [bursty("60%"), vec![few]].concat()]
    {
        let sampled = the_fleet(&settings);
        assert!(!sampled.sampled_weeks.is_empty());
        let (of_mean, of_path) =
            cost_errors(&sampled, &Plan { sampled_weeks: Vec::new(), ..sampled.clone() }, 32);
        assert!(of_mean <= 0.001 && of_path <= 0.005, "{of_mean} and {of_path} with {settings:?}");
    }
}

#[test]
fn rounding_a_few_hours_to_replicas_keeps_a_mean_cost_within_a_thousandth() {
    for example in ["three-quotes", "private-cluster", "generations"] {
        let sampled =
            read(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../scenarios/{example}.toml")), &[]);
        assert!(sampled.samples_replicas, "{example}");
        let whole = Plan { sampled_weeks: Vec::new(), samples_replicas: false, ..sampled.clone() };
        let of_mean = cost_errors(&sampled, &whole, 256).0;
        assert!(of_mean <= 0.001, "{of_mean} in {example}");
    }
}

/// An example with every hour placed, so that its figures do not depend on which paths share a block.
fn exact(example: &str) -> Plan {
    let plan =
        read(&Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../scenarios/{example}.toml")), &[]);
    Plan { sampled_weeks: Vec::new(), samples_replicas: false, ..plan }
}

#[test]
fn a_run_plays_each_of_its_paths_once_though_not_in_order() {
    let (sorted, paths) = (exact("three-quotes"), 203);
    let played = |plan: &Plan, first: usize| {
        let (mut all, observe) = (Vec::new(), |played: &mut Vec<usize>, block: &Block| {
            played.extend(block.numbers.among_first(first).iter().flat_map(|numbers| numbers.paths()));
        });
        Engine::new(&plan.with_strategies([]))
            .observe(0..paths, Vec::new, observe, |more| all.extend(more))
            .unwrap();
        all
    };
    for first in [paths, 70] {
        let mut order = played(&sorted, first);
        assert!(!order.is_sorted());
        order.sort_unstable();
        assert_eq!(order, (0..first).collect::<Vec<_>>());
    }
}

/// Compares a whole run with its blocks, each played in sequence by an engine that has seen no other.
fn assert_each_path_stands_alone(plan: &Plan, what: &str) {
    let (engine, paths) = (Engine::new(plan), 96);
    let whole = engine.run(paths).unwrap();
    let blocks: Vec<_> = (0..paths)
        .step_by(LANES)
        .map(|first| engine.run_keeping_all(first..first + LANES).unwrap())
        .collect();
    let is_close =
        |a: f64, b: f64| (a - b).abs() <= 1e-9 * a.abs().max(b.abs()).max(1.0) || (a.is_nan() && b.is_nan());
    for (index, own) in whole.strategies.iter().enumerate() {
        let apart = || blocks.iter().map(|block| &block.strategies[index]);
        for metric in
            [Metric::Cost, Metric::Utilization, Metric::Coverage, Metric::Liability, Metric::PeakMonthSpend]
        {
            let expected = apart().flat_map(|block| block.column(metric, None).values().unwrap());
            for (path, &expected) in expected.enumerate() {
                let value = own.column(metric, None).values().unwrap()[path];
                assert!(
                    is_close(value, expected),
                    "{what}: {metric:?} is {value}, not {expected}, on path {path}"
                );
            }
        }
        let lock_in = apart().map(|block| block.totals.means(paths).flows.lock_in).sum();
        assert!(is_close(own.totals.means(paths).flows.lock_in, lock_in), "{what}: lock-in");
    }
}

#[test]
fn a_path_does_not_depend_on_its_neighbours() {
    for example in ["three-quotes", "ladders", "generations", "savings-plan", "api-or-gpus"] {
        assert_each_path_stands_alone(&exact(example), example);
    }
}

#[test]
fn what_shifts_did_in_one_block_is_not_taken_for_the_next_if_it_was_drawn() {
    let text = r#"
        start = 2027-01-01
        months = 12
        gpu = { h100.on_demand = 4, b200.on_demand = 7 }
        workload.chat = { requests_per_day = "9M", input_tokens = 900, output_tokens = 300, throughput = { h100 = 900, b200 = 1700 } }
        shift.moe = { chance = "70%", between = [2, 9], throughput = { b200 = "+40%" }, demand = "+10%" }
        shift.long = { chance = "70%", between = [2, 9], throughput = { h100 = "-50%" } }
        offer.year = { gpu = "h100", months = 12, rate = 2.5 }
        strategy.commit.buy = [{ offer = "year", gpus = 40 }]
    "#;
    for setting in [
        "seed=1",
        "workload.chat.throughput.h100=700 to 1100",
        "workload.chat.max_load=60% to 90%",
        "shift.moe.throughput.b200=+10% to +90%",
        "shift.moe.demand=-20% to +40%",
        "shift.long.over=4",
        r#"api.hosted={ input = "0.1 to 0.4", output = 0.6 }"#,
    ] {
        let plan = Plan::parse(text, Path::new("test.toml"), &[setting.parse().unwrap()]).unwrap();
        assert_each_path_stands_alone(&plan, setting);
    }
}

#[test]
fn one_path_of_a_sorted_run_is_replayed_with_the_same_sample_of_hours() {
    let plan = read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../scenarios/three-quotes.toml"), &[]);
    let outcomes = Engine::new(&plan).run(150).unwrap();
    for path in [0, 77, 149] {
        let cost = Engine::new(&plan).read_path((path, 150), |block, lane| block.cost(1)[lane]).unwrap();
        assert_eq!(cost, outcomes.strategies[1].column(Metric::Cost, None).values().unwrap()[path]);
    }
}

#[test]
fn strategies_that_share_a_rule_for_later_buy_as_each_would_alone() {
    let settings = [
        "later={ offers = ['old', 'new'], every = 2 }",
        "offer.new={ gpu = 'h200', months = 6, rate = 3.2, lead_months = 1 }",
        "strategy={ few.buy = [{ offer = 'new', gpus = 16 }], no-spot = { buy = [{ offer = 'new', gpus = 16 }], spot = false } }",
    ];
    let all = plan(&settings.map(String::from));
    let costs = |plan: &Plan, index: usize| {
        Engine::new(plan).run(48).unwrap().strategies[index]
            .column(Metric::Cost, None)
            .values()
            .unwrap()
            .to_vec()
    };
    assert_ne!(costs(&all, 1), costs(&all, 2));
    for index in 1..3 {
        assert_eq!(
            costs(&all, index),
            costs(&Plan { strategies: vec![all.strategies[index].clone()], ..all.clone() }, 0)
        );
    }
}

#[test]
fn screening_exits_costs_a_mean_under_a_thousandth() {
    let exits = (0..10).map(|at| format!("held.c00{at}.exit={{ after = 1, fee = '10%' }}"));
    let mut screened = the_fleet(
        &exits.chain(["strategy={}".into(), "shift.lost-customer.demand=-80%".into()]).collect::<Vec<_>>(),
    );
    let never = screened.clone();
    let margin = |held: &Purchase| Margin { offer: held.offer, amendment: Amendment::Cancel, share: 0.0 };
    screened.strategies[0].margins = screened.held.iter().map(margin).collect();
    let unused = Margin { share: f64::INFINITY, ..screened.strategies[0].margins[0] };
    let margins =
        screened.strategies[0].margins.iter().map(|own| Margin { offer: own.offer, ..unused }).collect();
    let never = Plan {
        strategies: vec![gpuhedge_scenario::plan::Strategy { margins, ..never.strategies[0].clone() }],
        ..never
    };
    let tried = Plan { approximation: Approximation::None, ..screened.clone() };
    assert!(screened.is_long() && cost_errors(&never, &tried, 16).1 > 0.005);
    let of_mean = cost_errors(&screened, &tried, 16).0;
    assert!(of_mean <= 0.001, "{of_mean}");
}

#[test]
fn a_certain_scenario_is_never_sampled_and_written_paths_are_kept() {
    let (chosen, written) = (the_fleet(&[]), the_fleet(&["paths=20000".into()]));
    assert!(chosen.paths < 20_000 && chosen.paths.is_power_of_two());
    assert_eq!(written.paths, 20_000);
    let steady =
        |name: &str| format!("workload.{name}={{ gpus = {{ h100 = 9, h200 = 7 }}, profile = 'consumer' }}");
    let mut certain: Vec<_> = chosen.workloads.iter().map(|workload| steady(&workload.name)).collect();
    certain.extend(chosen.resources.iter().map(|gpu| format!("gpu.{}.volatility=0", gpu.name)));
    certain.extend(["shift={}".into(), "market={}".into()]);
    assert!(the_fleet(&certain).sampled_weeks.is_empty());
}
