//! The sparse optimizers' arithmetic, which is that of `torch.optim` on the rows that have a gradient.

use crate::error::{Error, Result};

/// How an [`Embedding`](super::Embedding)'s rows follow their gradients. The defaults are those of
/// `torch.optim`. A row with no gradient in a step does not change, and neither does its state, unless
/// there is a [momentum](Self::momentum).
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Optimizer {
    kind: Kind,
    pub(super) learning_rate: f64,
    eps: f64,
    /// How much is kept of the mean of the gradients, and of the mean of their squares.
    betas: [f64; 2],
    weight_decay: f64,
    /// The first option that was set and that this kind does not have.
    misfit: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Sgd,
    Momentum,
    Adagrad,
    RmsProp,
    Adam,
    AdamW,
    SparseAdam,
}

/// The name of the state that counts each row's steps.
const STEP: &str = "step";

impl Optimizer {
    /// Plain gradient descent, which has no state.
    pub fn sgd(learning_rate: f64) -> Self {
        Self { kind: Kind::Sgd, learning_rate, eps: 1e-8, betas: [0.9, 0.999], weight_decay: 0.0, misfit: None }
    }

    /// Adagrad, with an `eps` of 1e-10.
    pub fn adagrad(learning_rate: f64) -> Self {
        Self { kind: Kind::Adagrad, eps: 1e-10, ..Self::sgd(learning_rate) }
    }

    /// RMSProp, with an `alpha` of 0.99 and an `eps` of 1e-8.
    pub fn rms_prop(learning_rate: f64) -> Self {
        Self { kind: Kind::RmsProp, betas: [0.0, 0.99], ..Self::sgd(learning_rate) }
    }

    /// Adam, with `betas` of 0.9 and 0.999 and an `eps` of 1e-8. Each row counts its own steps.
    pub fn adam(learning_rate: f64) -> Self {
        Self { kind: Kind::Adam, ..Self::sgd(learning_rate) }
    }

    /// Adam as `torch.optim.SparseAdam` computes it. Steps are counted for the whole table, and `eps` is added before
    /// the correction for their number.
    pub fn sparse_adam(learning_rate: f64) -> Self {
        Self { kind: Kind::SparseAdam, ..Self::sgd(learning_rate) }
    }

    /// Adam with a weight decay, by default 0.01, that is kept apart from the gradient.
    pub fn adam_w(learning_rate: f64) -> Self {
        Self { kind: Kind::AdamW, weight_decay: 0.01, ..Self::sgd(learning_rate) }
    }

    /// What is added to the divisor, for all but SGD.
    pub fn eps(self, eps: f64) -> Self {
        Self { eps, ..self.option("eps", !matches!(self.kind, Kind::Sgd | Kind::Momentum)) }
    }

    /// SGD's momentum. As in torch, it moves rows that have no gradient too, so each step passes over the whole table.
    pub fn momentum(self, momentum: f64) -> Self {
        if !matches!(self.kind, Kind::Sgd | Kind::Momentum) {
            return self.option("momentum", false);
        }
        Self { kind: Kind::Momentum, betas: [momentum, 0.0], ..self }
    }

    /// RMSProp's smoothing constant.
    pub fn alpha(self, alpha: f64) -> Self {
        Self { betas: [0.0, alpha], ..self.option("alpha", self.kind == Kind::RmsProp) }
    }

    /// Adam's smoothing constants.
    pub fn betas(self, first: f64, second: f64) -> Self {
        Self { betas: [first, second], ..self.option("betas", self.counts_steps()) }
    }

    /// The weight decay.
    pub fn weight_decay(self, weight_decay: f64) -> Self {
        Self { weight_decay, ..self }
    }

    fn option(self, name: &'static str, fits: bool) -> Self {
        Self { misfit: self.misfit.or((!fits).then_some(name)), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Some(option) = self.misfit {
            return Err(Error::bad_argument(format!("the optimizer {:?} has no {option}", self.kind)));
        }
        let amounts = [("learning rate", self.learning_rate), ("eps", self.eps), ("weight decay", self.weight_decay)];
        if let Some((name, value)) = amounts.into_iter().find(|(_, value)| !(0.0..f64::INFINITY).contains(value)) {
            return Err(Error::bad_argument(format!(
                "an optimizer's {name} is finite and not negative, unlike {value}"
            )));
        }
        match self.betas.into_iter().find(|beta| !(0.0..1.0).contains(beta)) {
            Some(beta) => {
                Err(Error::bad_argument(format!("a smoothing constant is at least 0 and below 1, unlike {beta}")))
            }
            None => Ok(()),
        }
    }

    /// The states that have a value for each weight, by torch's names.
    pub(super) fn states(&self) -> &'static [&'static str] {
        match self.kind {
            Kind::Sgd => &[],
            Kind::Momentum => &["momentum_buffer"],
            Kind::Adagrad => &["sum"],
            Kind::RmsProp => &["square_avg"],
            Kind::Adam | Kind::AdamW | Kind::SparseAdam => &["exp_avg_sq", "exp_avg"],
        }
    }

    /// [`states`](Self::states), and then the count of steps if it has one. A store knows them all by name,
    /// in `store/last_restore.rs`.
    pub(super) fn state_names(&self) -> impl Iterator<Item = &'static str> {
        self.states().iter().copied().chain(self.counts_steps().then_some(STEP))
    }

    pub(super) fn moves_every_row(&self) -> bool {
        self.kind == Kind::Momentum && self.betas[0] != 0.0
    }

    pub(super) fn counts_table_steps(&self) -> bool {
        self.kind == Kind::SparseAdam
    }

    /// Its options but for the rate, which ranks must agree on.
    pub(super) fn describe(&self) -> String {
        let Self { kind, eps, betas, weight_decay, .. } = self;
        format!("{kind:?}, eps {eps:?}, smoothing {betas:?}, decay {weight_decay:?}")
    }

    pub(super) fn counts_steps(&self) -> bool {
        matches!(self.kind, Kind::Adam | Kind::AdamW | Kind::SparseAdam)
    }

    /// Updates one row. `states` are its rows of [`states`](Self::states), and `step` counts from 1.
    pub(super) fn update(&self, weights: &mut [f32], gradients: &mut [f32], states: &mut [&mut [f32]], step: i64) {
        let (rate, eps, decay) = (self.learning_rate as f32, self.eps as f32, self.weight_decay as f32);
        if self.kind == Kind::AdamW {
            weights.iter_mut().for_each(|weight| *weight *= 1.0 - rate * decay);
        } else if decay != 0.0 {
            gradients.iter_mut().zip(&*weights).for_each(|(gradient, weight)| *gradient += decay * weight);
        }
        let pairs = weights.iter_mut().zip(&*gradients);
        let [(keep_mean, add_mean), (keep, add)] = self.betas.map(|beta| (beta as f32, (1.0 - beta) as f32));
        match states {
            [velocities] if self.moves_every_row() => {
                for ((weight, gradient), velocity) in pairs.zip(&mut **velocities) {
                    *velocity = keep_mean * *velocity + gradient;
                    *weight -= rate * *velocity;
                }
            }
            [squares] if self.kind != Kind::Momentum => {
                let (keep, add) = if self.kind == Kind::Adagrad { (1.0, 1.0) } else { (keep, add) };
                for ((weight, gradient), square) in pairs.zip(&mut **squares) {
                    *square = keep * *square + add * gradient * gradient;
                    *weight -= rate * gradient / (square.sqrt() + eps);
                }
            }
            [squares, means, ..] => {
                let [first, second] = self.betas.map(|beta| 1.0 - beta.powf(step as f64));
                let (rate, scale) = if self.kind == Kind::SparseAdam {
                    ((self.learning_rate * second.sqrt() / first) as f32, 1.0)
                } else {
                    ((self.learning_rate / first) as f32, second.sqrt().recip() as f32)
                };
                for (((weight, gradient), square), mean) in pairs.zip(&mut **squares).zip(&mut **means) {
                    *mean = keep_mean * *mean + add_mean * gradient;
                    *square = keep * *square + add * gradient * gradient;
                    *weight -= rate * *mean / (square.sqrt() * scale + eps);
                }
            }
            _ => pairs.for_each(|(weight, gradient)| *weight -= rate * gradient),
        }
    }
}
