//! The vector generator against `rand_distr`.

use gpuhedge_base::math::Lanes;
use gpuhedge_simulation::sample::Normals;
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use rand_distr::{Distribution, StandardNormal};

#[test]
fn each_lane_gets_the_normals_of_rand_distr() {
    let (seeds, mut steps) = (std::array::from_fn(|lane| !0 / (lane as u64 + 1)), vec![Lanes::ZERO; 20_000]);
    Normals::seeded(seeds).fill(&mut steps);
    for (lane, seed) in seeds.into_iter().enumerate() {
        let mut generator = Xoshiro256PlusPlus::seed_from_u64(seed);
        for step in &steps {
            let expected: f64 = StandardNormal.sample(&mut generator);
            assert!((step[lane] - expected).abs() < 1e-11, "{} is not {expected}", step[lane]);
        }
    }
}
