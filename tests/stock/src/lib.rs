//! A component that knows nothing of Chamberlain.
#![cfg(target_family = "wasm")]

#[allow(missing_docs, unsafe_code, unreachable_pub, reason = "generated")]
mod bindings {
    use super::Tools;

    wit_bindgen::generate!();
    export!(Tools with_types_in self);
}

use bindings::exports::example::drawing::shapes::{self, Drawing, Shape, Unit};

struct Tools;

impl bindings::Guest for Tools {
    fn area(sides: Vec<u32>, port: Option<u16>) -> u32 {
        sides.into_iter().chain(port.map(u32::from)).sum()
    }

    fn read_text(path: String) -> Result<String, String> {
        std::fs::read_to_string(path).map_err(|error| error.to_string())
    }

    fn crash() {
        panic!("the tools broke");
    }
}

impl shapes::Guest for Tools {
    type Canvas = Self;

    fn echo(drawing: Drawing) -> Drawing {
        drawing
    }

    fn area(shape: Shape) -> Result<f64, Unit> {
        match shape {
            Shape::Dot => Ok(0.0),
            Shape::Circle(radius) => Ok(3.0 * radius * radius),
            Shape::Outline(_) => Err(Unit::SquareFeet),
        }
    }
}

impl shapes::GuestCanvas for Tools {
    fn new() -> Self {
        Self
    }
}
