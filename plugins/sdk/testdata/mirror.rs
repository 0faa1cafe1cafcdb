//! The plugin whose replies vectors.json gives. docs/plugin-abi.md says what it does.

mod recod;

const DESCRIPTION: &str = "
inputs: {n: number, t: time, f: flag, s: text, l: list, v: vector, seen: {type: list, once: true}}
options: {weight: number, 标签: text, reverse: flag, fail_with: text}
outputs: {n: number, t: time, f: flag, s: text, l: list, v: vector, ids: text, request: vector}
";

fn run(b: &mut recod::Batch) -> recod::Result {
    let (weight, label, count) = (b.number("weight")?, b.text("标签")?, b.scores.len());
    if weight != 0.0 {
        b.rescore().iter_mut().for_each(|score| *score *= weight);
    }
    b.set_numbers("n", b.numbers("n")?);
    b.set_times("t", b.times("t")?);
    b.set_flags("f", b.flags("f")?);
    b.set_texts("s", &b.texts("s")?);
    b.set_lists("l", &b.lists("l")?);
    b.set_vectors("v", &b.vectors("v")?);
    b.set_texts("ids", &Vec::from_iter(b.ids().iter().map(|id| format!("{label}{id}"))));
    let seen = b.lists("seen")?[0].ids.len();
    let request = [b.now, (b.seed >> 32) as f64, f64::from(b.seed as u32), seen as f64];
    b.set_vectors("request", &vec![request; count]);
    if b.flag("reverse")? {
        b.keep(&Vec::from_iter((1..count).rev()));
    }
    match &*b.text("fail_with")? {
        "" => Ok(()),
        "typo" => b.number("wieght").map(drop),
        message => Err(message.into()),
    }
}

recod::plugin!(DESCRIPTION, run);
