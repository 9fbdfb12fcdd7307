//! Plays every strategy through one block of paths.

use gpuhedge_base::{
    error::Result,
    math::{Lanes, vectorized},
};
use gpuhedge_scenario::{
    index::{By, Month},
    plan::Plan,
};

use super::{Engine, Numbers, block::Block, itemized::Itemizer};
use crate::{
    balance::Balances,
    contract::{Book, Contract, Order},
    foresight::Past,
    ledger::{Accounting, Demand, Ledger},
    placement::{LoneStream, PlacedWork, Placer, Rentals},
    policy::{Policy, Ports, Wants},
    sample::{Batches, Paths, Period, PeriodLoads, Sampled, Sampler},
};

pub(super) struct Simulator<'a> {
    plan: &'a Plan,
    pub batches: Batches<'a>,
    sampler: Sampler<'a>,
    players: Vec<Player<'a>>,
    ledgers: Vec<Ledger>,
    demand: Demand,
    /// What renting costs without spot, and with it. The first is empty if every strategy uses spot.
    markets: [By<Month, Rentals>; 2],
    /// Where some GPU needs porting, what renting costs the strategy in hand.
    own_market: By<Month, Rentals>,
    /// Where they were asked for: each strategy's contracts once each month's decisions are made.
    books: Option<Vec<By<Month, Vec<Contract>>>>,
    workspace: Workspace,
    /// Whether the last block stands for every block, since nothing is random.
    is_final: bool,
}

/// One strategy, on its way through a block.
struct Player<'a> {
    policy: Policy<'a>,
    book: Book,
    balances: Balances,
    /// Where some GPU needs porting.
    ports: Option<Ports>,
    is_itemized: bool,
    /// The first month that it has not played.
    next: Month,
}

/// What a strategy works with in its turn.
struct Workspace {
    wants: Wants,
    placer: Placer,
    /// `None` where every period must go to the placer.
    lone_stream: Option<LoneStream>,
    /// Plays every month of a strategy that is itemized.
    itemizer: Box<Itemizer>,
    has_owned: bool,
    /// The most months in one run.
    longest_run: usize,
    loads: PeriodLoads,
    usage: PlacedWork,
}

/// One strategy's turn on a block of paths.
#[derive(Clone, Copy)]
pub(super) struct StrategyRun<'a> {
    pub accounting: Accounting<'a>,
    pub paths: &'a Paths,
    pub market: &'a By<Month, Rentals>,
}

impl<'a> Simulator<'a> {
    pub fn new(
        Engine { plan, record, monthly_detail, keeps_books, reference_only, .. }: Engine<'a>,
        todays_rungs: &'a [Vec<Order>],
    ) -> Self {
        let strategies = || plan.strategies.iter();
        let market = |spot: bool| {
            let months = if spot || strategies().any(|strategy| !strategy.spot) { plan.months() } else { 0 };
            (0..months).map(|_| Rentals::default()).collect()
        };
        Self {
            plan,
            batches: Batches::of(plan),
            sampler: Sampler::new(plan, record),
            players: strategies()
                .zip(todays_rungs)
                .map(|(strategy, rungs)| Player {
                    policy: Policy::new(plan, strategy, Some(rungs)),
                    book: Book::default(),
                    balances: Balances::default(),
                    ports: plan.has_porting().then(|| Ports::new(plan)),
                    is_itemized: plan.itemizes(strategy),
                    next: Month::TODAY,
                })
                .collect(),
            ledgers: strategies()
                .map(|strategy| Ledger::new(plan, strategy.lines(plan).len(), monthly_detail))
                .collect(),
            demand: Demand::new(plan),
            markets: [false, true].map(market),
            own_market: if plan.has_porting() { market(true) } else { By::default() },
            books: keeps_books.then(|| vec![By::filled(Vec::new(), plan.months()); plan.strategies.len()]),
            workspace: Workspace {
                wants: Wants::default(),
                placer: Placer::new(reference_only),
                lone_stream: LoneStream::of(plan).filter(|_| !reference_only),
                itemizer: Box::default(),
                has_owned: plan.has_owned(),
                // A record has another week in every month.
                longest_run: if monthly_detail || keeps_books || record.is_some() { 1 } else { 12 },
                loads: PeriodLoads::default(),
                usage: PlacedWork::default(),
            },
            is_final: false,
        }
    }

    pub fn play(&mut self, numbers: Numbers) -> Result<Block<'_>> {
        if !self.is_final {
            self.sample(&numbers)?;
            self.play_strategies();
            self.is_final = self.sampler.is_certain;
        }
        Ok(Block {
            numbers,
            paths: &self.sampler.paths,
            demand: &self.demand,
            ledgers: &self.ledgers,
            books: self.books.as_deref().unwrap_or_default(),
        })
    }

    /// Also prices each month's overflow and values its work, once for all strategies.
    fn sample(&mut self, numbers: &Numbers) -> Result<()> {
        let Self { plan, sampler, markets, demand, workspace: Workspace { placer, lone_stream, .. }, .. } =
            self;
        sampler.sample_paths(numbers.turn, numbers.each)?;
        let paths = &sampler.paths;
        for (spot, market) in [false, true].into_iter().zip(&mut *markets) {
            placer.quote_months(plan, paths, spot, market);
        }
        demand.add_up(plan, paths, &markets[1]);
        if let Some(solver) = lone_stream {
            solver.take_in(plan, paths);
        }
        Ok(())
    }

    /// Strategies take turns in each month, so that its prices and work stay in the nearest cache.
    fn play_strategies(&mut self) {
        let Self {
            plan,
            sampler: Sampler { paths, .. },
            players,
            ledgers,
            demand,
            markets,
            own_market,
            books,
            workspace,
            ..
        } = self;
        let plan = *plan;
        vectorized! {
            for ((player, ledger), strategy) in players.iter_mut().zip(&mut *ledgers).zip(&plan.strategies) {
                player.book.reset(ledger.totals.lines.len());
                player.book.keep_lapsed(strategy.rules(plan).iter().any(|rule| rule.follows_on));
                player.balances.reset(plan, &paths.drawn);
                player.next = Month::TODAY;
                ledger.reset(plan);
            }
            for month in plan.each_month() {
                workspace.wants.forget();
                for (index, player) in players.iter_mut().enumerate().filter(|(_, player)| player.next == month) {
                    let (Player { policy, book, balances, ports, .. }, ledger) = (&mut *player, &mut ledgers[index]);
                    let (Workspace { placer, wants, loads, .. }, spot) = (&mut *workspace, plan.strategies[index].spot);
                    ledger.post_expiries(plan, month, book);
                    if let Some(ports) = ports {
                        ports.follow(plan, book, month, paths);
                    }
                    if policy.acts_in(month) {
                        policy.decide(&Past::at(plan, paths, month, loads), (book, balances), (placer, wants));
                    }
                    let mut market = &markets[usize::from(spot)];
                    if let Some(ports) = ports {
                        ports.follow(plan, book, month, paths);
                        placer.quote(plan, &paths.whole(month), spot, &mut own_market[month]);
                        market = own_market;
                    }
                    if let Some(books) = books {
                        books[index][month] = book.contracts().to_vec();
                    }
                    let accounting = Accounting { plan, demand, drawn: &paths.drawn };
                    ledger.post_decisions(accounting, month, book);
                    let last = workspace.play_run(StrategyRun { accounting, paths, market }, month, player, ledger);
                    if workspace.has_owned {
                        ledger.post_sales(accounting, last, player.book.sales(plan, last, &paths.months[last].prices));
                    }
                    ledger.close_month(accounting, last);
                    player.next = last + 1;
                }
            }
            for (Player { book, balances, ports, is_itemized, .. }, ledger) in players.iter_mut().zip(ledgers) {
                let behind = is_itemized.then(|| balances.behind_pace(plan, book));
                ledger.close_path(plan, book);
                if let Some(behind) = behind {
                    ledger.totals.flows.owed_after += behind.0;
                }
                if let Some(ports) = ports {
                    ports.forget(paths);
                }
            }
        }
    }
}

impl Workspace {
    /// Plays a month, with those after it in which nothing changes but load and prices. Returns the last of them.
    #[inline(always)]
    fn play_run(
        &mut self,
        run: StrategyRun,
        month: Month,
        player: &mut Player,
        ledger: &mut Ledger,
    ) -> Month {
        let (StrategyRun { accounting, paths, market }, plan) = (run, run.accounting.plan);
        let Player { policy, book, balances, is_itemized, .. } = player;
        if *is_itemized {
            self.itemizer.play_month(run, month, (book, balances, &mut self.placer), ledger);
            return month;
        }
        let (start, end) = (plan.calendar.start_of(month), plan.calendar.end_of(month));
        let is_one_period = !paths.months[month].is_cut
            && (book.is_unchanged_until(end)
                || !book.view(plan, month, start.into(), end.into()).lt(end).any());
        let Self { placer, usage, .. } = self;
        if !is_one_period {
            self.play_parts(run, month, book, ledger);
        } else if let Some(solver) = &mut self.lone_stream
            && solver.takes(&book.pools)
        {
            let latest = plan
                .horizon()
                .min(month.next_year())
                .min(month + self.longest_run)
                .min(policy.next_act_after(month));
            let latest = if book.is_unchanged_until(plan.calendar.end_of(latest.before(1))) {
                latest
            } else {
                plan.calendar.month_of(book.unchanged_until.max(start))
            };
            let is_whole = |later: &&Sampled| !later.is_cut;
            let until = month
                + 1
                + paths.months.within(month + 1..latest.max(month + 1)).iter().take_while(is_whole).count();
            solver.place(plan, paths, (month, until), &book.pools, usage);
            let market = market.within(month..until);
            ledger.post(accounting, book, usage, move |at| market[at].each());
            return until.before(1);
        } else {
            play_period(
                run,
                (month, &paths.whole(month), &(end - start).into()),
                (book, placer, usage),
                ledger,
            );
        }
        month
    }

    /// Plays a month in which something starts or ends. Each path is cut at its own dates, and one with
    /// fewer cuts than the others gets periods of no length.
    fn play_parts(&mut self, run: StrategyRun, month: Month, book: &mut Book, ledger: &mut Ledger) {
        let (plan, paths) = (run.accounting.plan, run.paths);
        let (start, end) = (plan.calendar.start_of(month), plan.calendar.end_of(month));
        vectorized! {
            let mut now = Lanes::from(start);
            while now.lt(end).any() {
                let latest = if paths.months[month].is_cut { paths.next_cut(plan, now).min(end) } else { end.into() };
                let next = book.view(plan, month, now, latest);
                let period = paths.part(plan, month, (now, next), &mut self.loads);
                play_period(run, (month, &period, &(next - now)), (book, &mut self.placer, &mut self.usage), ledger);
                now = next;
            }
        }
    }
}

fn play_period(
    StrategyRun { accounting, market, .. }: StrategyRun,
    (month, period, hours): (Month, &Period, &Lanes),
    (book, placer, usage): (&Book, &mut Placer, &mut PlacedWork),
    ledger: &mut Ledger,
) {
    vectorized! {
        placer.place(accounting.plan, period, &book.pools, &market[month], #[inline(always)] |share, allocation, rentals| {
            usage.set(accounting.plan, month, share.map_or(*hours, |share| share * *hours), &book.pools, allocation);
            ledger.post(accounting, book, usage, move |_| rentals);
        });
    }
}
