//! What the tests ask of a browser.

use std::path::Path;

use serde_json::Value;

pub trait Browser {
    /// Loads a page in a window of this width.
    fn open(&mut self, page: &Path, width: u32);

    /// The value of a JavaScript expression on the page, awaited if it is a promise.
    fn eval(&mut self, expression: &str) -> Value;

    fn press_space(&mut self);

    /// The page on A4: a PDF in Base64.
    fn print(&mut self) -> Value;

    /// Waits for an expression to be true.
    fn expect(&mut self, expression: &str) {
        let poll = format!(
            "(async () => {{
                for (let tries = 0; tries < 400 && !({expression}); tries++) {{
                    await new Promise(wake => setTimeout(wake, 50));
                }}
                return !!({expression});
            }})()"
        );
        assert_eq!(self.eval(&poll), true, "{expression}");
    }
}
