//! A component with an import that the host lacks.

wit_bindgen::generate!({
    inline: "package acme:teapot@1.0.0; interface brewing { brew: func(); } world server { import brewing; }",
});

fn main() {
    acme::teapot::brewing::brew();
}
