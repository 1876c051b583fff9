//! Progress bars on standard error. They are hidden where that is no terminal.
//!
//! None ticks by itself, since a ticking thread would rule out a fork.

use hivemem::Progress;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// A bar that clears itself when it is dropped.
pub fn bar(total: u64, counter: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(&format!("{{msg:20}} {{wide_bar}} {counter}, {{eta}} left"));
    let style = style.unwrap_or_else(|_| ProgressStyle::default_bar());
    ProgressBar::new(total).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// One bar that shows each step of a call in turn.
pub fn steps() -> Progress {
    let bar = bar(0, "{percent:>3}%");
    Progress::new(move |step, done, total| {
        if done == 0 {
            bar.reset();
            bar.set_length(total);
            bar.set_message(step.to_owned());
        }
        bar.set_position(done);
    })
}
