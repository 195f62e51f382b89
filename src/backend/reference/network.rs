//! The equations, for one tree, one node at a time.

use ndarray::{ArcArray2, Array1, Array2, ArrayView1, ArrayView2, Axis, NdFloat, concatenate, s};

use crate::data::NodeId;
use crate::model::dropout::{Site, node_key};
use crate::model::{
    Activation, Arch, Hyperparameters, Job, Layer, RELU_CEILING, Sentence, Term, Weights,
};

/// One member looking at one sentence.
pub struct Network<'a, F> {
    pub job: &'a Job,
    /// The job's fixed vectors, in this precision.
    pub fixed: &'a Array2<F>,
    pub weights: &'a Weights<F>,
    /// The sentence's index in the job.
    pub index: usize,
    /// In training, the hyperparameters and the step, which decide the dropout masks.
    pub training: Option<(&'a Hyperparameters, u32)>,
}

/// A computed vector.
#[derive(Clone)]
pub struct Vector<F> {
    pub value: Array1<F>,
    /// The derivative of each unit of `value` by that unit's input.
    derivative: Array1<F>,
}

/// The vectors of every node.
pub struct NodeVectors<F> {
    pub up: Vec<Vector<F>>,
    pub down: Vec<Vector<F>>,
}

impl<F: NdFloat> Network<'_, F> {
    /// Composes up the tree, then decomposes down it.
    pub fn forward(&self) -> NodeVectors<F> {
        let w = self.weights;
        let tree = &self.sentence().tree;
        let shape = &self.job.shape;
        let mut up: Vec<Vector<F>> = Vec::new();
        for node in tree.nodes() {
            up.push(match tree.children(node) {
                None => self.leaf(node),
                Some([l, r]) => {
                    let both = join(&up[l].value, &up[r].value);
                    self.activate(affine(&w.compose, &both).view(), Site::InnerUp, node)
                }
            });
        }

        let root = tree.root();
        let top = self.activate(affine(&w.root, &up[root].value).view(), Site::InnerDown, root);
        let mut down = vec![top; up.len()];
        for p in tree.nodes().rev() {
            let Some([l, r]) = tree.children(p) else { continue };
            let pair = match shape.arch {
                Arch::Rnn => break,
                Arch::Birnn => {
                    let own = |child: NodeId| w.root.weight.dot(&up[child].value);
                    join(&own(l), &own(r)) + affine(&w.decompose, &down[p].value)
                }
                Arch::Gbrnn => affine(&w.decompose, &join(&up[p].value, &down[p].value)),
            };
            down[l] = self.activate(pair.slice(s![..shape.down]), Site::InnerDown, l);
            down[r] = self.activate(pair.slice(s![shape.down..]), Site::InnerDown, r);
        }
        NodeVectors { up, down }
    }

    /// The logarithm of the probability of each class at `node`.
    pub fn classify(&self, vectors: &NodeVectors<F>, node: NodeId) -> Array1<F> {
        let scores = affine(&self.weights.classify, &self.classifier_input(vectors, node).value);
        let shifted = &scores - scores.fold(F::neg_infinity(), |top, &score| top.max(score));
        &shifted - shifted.mapv(F::exp).sum().ln()
    }

    /// Backpropagation through structure: adds to `g` the gradient of `scale` times the targets'
    /// summed cross-entropy, and returns that sum. `d_x` is the gradient by `x`.
    pub fn backward(&self, vectors: &NodeVectors<F>, scale: F, g: &mut Weights<F>) -> F {
        let w = self.weights;
        let tree = &self.sentence().tree;
        let shape = &self.job.shape;
        let NodeVectors { up, down } = vectors;
        let n = shape.up();
        let d = shape.down;
        let mut d_up = vec![Array1::<F>::zeros(n); up.len()];
        let mut d_down = vec![Array1::<F>::zeros(d); up.len()];

        let mut loss = F::zero();
        for &(node, class) in &self.sentence().targets {
            let log_probabilities = self.classify(vectors, node);
            loss -= log_probabilities[class];
            let mut d_scores = log_probabilities.mapv(F::exp);
            d_scores[class] -= F::one();
            let classifier_input = self.classifier_input(vectors, node);
            let d_input = unaffine(
                &w.classify,
                &mut g.classify,
                &classifier_input.value,
                &(d_scores * scale),
            );
            let d_node = d_input * classifier_input.derivative;
            d_up[node] += &d_node.slice(s![..n]);
            d_down[node] += &d_node.slice(s![n..]);
        }

        for p in tree.nodes() {
            let Some([l, r]) = tree.children(p) else { continue };
            let [d_l, d_r] = [l, r].map(|child| &d_down[child] * &down[child].derivative);
            let d_pair = join(&d_l, &d_r);
            match shape.arch {
                Arch::Rnn => break,
                Arch::Birnn => {
                    d_down[p] += &unaffine(&w.decompose, &mut g.decompose, &down[p].value, &d_pair);
                    for (child, d_own) in [(l, d_l), (r, d_r)] {
                        add_outer(&mut g.root.weight, &d_own, &up[child].value);
                        d_up[child] += &d_own.dot(&w.root.weight);
                    }
                }
                Arch::Gbrnn => {
                    let parent = join(&up[p].value, &down[p].value);
                    let d_parent = unaffine(&w.decompose, &mut g.decompose, &parent, &d_pair);
                    d_up[p] += &d_parent.slice(s![..n]);
                    d_down[p] += &d_parent.slice(s![n..]);
                }
            }
        }
        let root = tree.root();
        let d_top = &d_down[root] * &down[root].derivative;
        d_up[root] += &unaffine(&w.root, &mut g.root, &up[root].value, &d_top);

        for node in tree.nodes().rev() {
            let d_input = &d_up[node] * &up[node].derivative;
            if let Some([l, r]) = tree.children(node) {
                let both = join(&up[l].value, &up[r].value);
                let d_both = unaffine(&w.compose, &mut g.compose, &both, &d_input);
                d_up[l] += &d_both.slice(s![..n]);
                d_up[r] += &d_both.slice(s![n..]);
            } else {
                for term in self.job.learned_bags.of(self.word(node)) {
                    let mut row = g.learned.row_mut(term.row as usize);
                    row.scaled_add(real(term.weight), &d_input.slice(s![shape.fixed..]));
                }
            }
        }
        loss
    }

    /// `[fixed vector; learned vector]`, without an activation.
    fn leaf(&self, node: NodeId) -> Vector<F> {
        let job = self.job;
        let word = self.word(node);
        let fixed = bag_sum(self.fixed.view(), job.fixed_bags.of(word));
        let learned = bag_sum(self.weights.learned.view(), job.learned_bags.of(word));
        let mut mask = self.mask(Site::Leaf, node, job.shape.up());
        let whole_word = self.mask(Site::Word, node, 1)[0];
        mask.slice_mut(s![job.shape.fixed..]).map_inplace(|unit| *unit *= whole_word);
        Vector { value: join(&fixed, &learned) * &mask, derivative: mask }
    }

    /// `f(input)`, then inner dropout.
    fn activate(&self, input: ArrayView1<F>, site: Site, node: NodeId) -> Vector<F> {
        let zero = F::zero();
        let one = F::one();
        let (value, derivative) = match self.job.shape.activation {
            Activation::Sigmoid => {
                let y = input.mapv(|x| one / (one + (-x).exp()));
                (y.clone(), y.mapv(|y| y * (one - y)))
            }
            Activation::Tanh => {
                let y = input.mapv(F::tanh);
                (y.clone(), y.mapv(|y| one - y * y))
            }
            Activation::Relu => (
                input.mapv(|x| num_traits::clamp(x, zero, real(RELU_CEILING))),
                input.mapv(|x| if x > zero { one } else { zero }),
            ),
        };
        let mask = self.mask(site, node, input.len());
        Vector { value: value * &mask, derivative: derivative * &mask }
    }

    /// `[up; down]` after the classifier's dropout.
    fn classifier_input(&self, vectors: &NodeVectors<F>, node: NodeId) -> Vector<F> {
        let up = &vectors.up[node].value;
        let down = &vectors.down[node].value;
        let mask = join(
            &self.mask(Site::ClassifierUp, node, up.len()),
            &self.mask(Site::ClassifierDown, node, down.len()),
        );
        Vector { value: join(up, down) * &mask, derivative: mask }
    }

    fn mask(&self, site: Site, node: NodeId, units: usize) -> Array1<F> {
        let Some((hyperparameters, step)) = self.training else { return Array1::ones(units) };
        (0..units)
            .map(hyperparameters.dropout(site).mask(step, node_key(self.index, node)))
            .map(real)
            .collect()
    }

    fn sentence(&self) -> &Sentence {
        &self.job.sentences[self.index]
    }

    fn word(&self, leaf: NodeId) -> u32 {
        self.sentence().words[self.sentence().tree.tokens(leaf).start]
    }
}

/// `weight x + bias`
fn affine<F: NdFloat>(layer: &Layer<F>, x: &Array1<F>) -> Array1<F> {
    layer.weight.dot(x) + &layer.bias
}

/// The way back through `y = affine(layer, x)`: adds to the layer's gradient and returns `d_x`.
fn unaffine<F: NdFloat>(
    layer: &Layer<F>,
    gradient: &mut Layer<F>,
    x: &Array1<F>,
    d_y: &Array1<F>,
) -> Array1<F> {
    add_outer(&mut gradient.weight, d_y, x);
    gradient.bias += d_y;
    let mut d_x = Array1::zeros(x.len());
    for (row, &d_unit) in layer.weight.rows().into_iter().zip(d_y) {
        d_x.scaled_add(d_unit, &row);
    }
    d_x
}

/// `matrix += a bᵀ`
fn add_outer<F: NdFloat>(matrix: &mut ArcArray2<F>, a: &Array1<F>, b: &Array1<F>) {
    for (mut row, &a) in matrix.rows_mut().into_iter().zip(a) {
        row.scaled_add(a, b);
    }
}

fn bag_sum<F: NdFloat>(table: ArrayView2<F>, bag: &[Term]) -> Array1<F> {
    let add = |sum, term: &Term| sum + &table.row(term.row as usize) * real::<F>(term.weight);
    bag.iter().fold(Array1::zeros(table.ncols()), add)
}

/// `[a; b]`
fn join<F: NdFloat>(a: &Array1<F>, b: &Array1<F>) -> Array1<F> {
    concatenate![Axis(0), *a, *b]
}

pub fn real<F: NdFloat>(x: f32) -> F {
    F::from(x).unwrap_or(F::nan())
}
