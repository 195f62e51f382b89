// The activations and their derivatives.

override ACTIVATION: u32;
const SIGMOID = 0u;
const TANH = 1u;
// As in src/model/shape.rs.
const RELU_CEILING = 1e12;

// Inputs are bounded because `exp` and Metal's `tanh` overflow. A comparison, unlike `clamp`,
// lets a NaN through to the loss, where the host finds it.
fn bounded(x: vec4f, bound: f32) -> vec4f {
    return select(x, sign(x) * bound, abs(x) > vec4f(bound));
}

fn activate(x: vec4f) -> vec4f {
    switch ACTIVATION {
        case SIGMOID: {
            return 1.0 / (1.0 + exp(select(-x, vec4f(80.0), x < vec4f(-80.0))));
        }
        case TANH: {
            // Drivers build `tanh` from `exp`, which loses the digits of small inputs.
            let s = x * x;
            let series = x + x * s * (-1.0 / 3.0 + s * (2.0 / 15.0 - s * (17.0 / 315.0)));
            return select(tanh(bounded(x, 10.0)), series, s < vec4f(0.04));
        }
        default: {
            return select(bounded(x, RELU_CEILING), vec4f(0.0), x < vec4f(0.0));
        }
    }
}

// The derivative of the activation where it gave `y`.
fn derivative(y: vec4f) -> vec4f {
    switch ACTIVATION {
        case SIGMOID: {
            return y * (1.0 - y);
        }
        case TANH: {
            return 1.0 - y * y;
        }
        default: {
            return select(vec4f(0.0), vec4f(1.0), y > vec4f(0.0));
        }
    }
}
