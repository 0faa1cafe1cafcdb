//! Freshness decay: a per-item scorer, with an output.

#[path = "../../../plugins/sdk/rust/recod.rs"]
mod recod;

const DESCRIPTION: &str = "
about: Lowers the scores of old items, by half in each half-life, towards a floor.
per_item: true
inputs:
  published: time
options:
  half_life_days: {type: number, default: 7}
  floor: {type: number, default: 0, doc: the share of its score that the oldest item keeps}
outputs:
  freshness: {type: number, default: 1, doc: what the score was multiplied by}
";

const DAY: f64 = 86_400_000.0;

fn run(b: &mut recod::Batch) -> recod::Result {
    let (half_life, floor) = (b.number("half_life_days")? * DAY, b.number("floor")?);
    if half_life <= 0.0 || !(0.0..=1.0).contains(&floor) {
        return Err("half_life_days must be above 0, and floor from 0 to 1".into());
    }
    let decay = |published: &f64| (-(b.now - published).max(0.0) / half_life).exp2();
    let published = b.times("published")?.iter();
    let freshness = Vec::from_iter(published.map(|at| floor + (1.0 - floor) * decay(at)));
    for (score, factor) in b.rescore().iter_mut().zip(&freshness) {
        *score *= factor;
    }
    b.set_numbers("freshness", &freshness);
    Ok(())
}

recod::plugin!(DESCRIPTION, run);
