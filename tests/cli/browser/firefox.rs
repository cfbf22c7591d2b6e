//! Headless Firefox, driven through Marionette.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::driver::Browser;

/// Firefox picks a free port, and asks nothing of the network.
const PREFERENCES: &str = r#"
user_pref("marionette.port", 0);
user_pref("network.dns.disabled", true);
user_pref("ui.useOverlayScrollbars", 1);
"#;

pub struct Firefox {
    process: Child,
    socket: BufReader<TcpStream>,
    _profile: TempDir,
}

impl Firefox {
    /// `FIREFOX` names the browser, if it is not `firefox-esr`.
    pub fn start() -> Self {
        let profile = TempDir::new().unwrap();
        std::fs::write(profile.path().join("user.js"), PREFERENCES).unwrap();
        let mut process = Command::new(std::env::var_os("FIREFOX").unwrap_or("firefox-esr".into()))
            .args(["--headless", "--marionette", "--no-remote", "--profile"])
            .arg(profile.path())
            .env("HOME", profile.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .expect("Firefox is not installed");
        let port = loop {
            let port = std::fs::read_to_string(profile.path().join("MarionetteActivePort"));
            if let Ok(port) = port.unwrap_or_default().trim().parse() {
                break port;
            }
            assert!(process.try_wait().unwrap().is_none(), "Firefox has quit");
            std::thread::sleep(Duration::from_millis(50));
        };
        let socket = BufReader::new(TcpStream::connect((Ipv4Addr::LOCALHOST, port)).unwrap());
        let mut browser = Self { process, socket, _profile: profile };
        let _greeting = browser.receive();
        browser.call("NewSession", json!({}));
        browser
    }

    fn call(&mut self, command: &str, params: Value) -> Value {
        let request = json!([0, 1, format!("WebDriver:{command}"), params]).to_string();
        self.socket.get_ref().write_all(format!("{}:{request}", request.len()).as_bytes()).unwrap();
        let mut answer = self.receive();
        assert!(answer[2].is_null(), "{command}: {answer}");
        answer[3]["value"].take()
    }

    fn receive(&mut self) -> Value {
        let mut length = Vec::new();
        self.socket.read_until(b':', &mut length).unwrap();
        assert_eq!(length.pop(), Some(b':'), "Firefox has quit");
        let length = serde_json::from_slice(&length).unwrap();
        serde_json::from_reader(self.socket.by_ref().take(length)).unwrap()
    }
}

impl Browser for Firefox {
    fn open(&mut self, page: &Path, width: u32) {
        self.call("SetWindowRect", json!({"width": width, "height": 900}));
        self.call("Navigate", json!({"url": format!("file://{}", page.display())}));
    }

    fn eval(&mut self, expression: &str) -> Value {
        self.call("ExecuteScript", json!({"script": format!("return {expression}"), "args": []}))
    }

    fn press_space(&mut self) {
        let keys = ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": " "}));
        self.call(
            "PerformActions",
            json!({"actions": [{"type": "key", "id": "k", "actions": keys}]}),
        );
    }

    fn print(&mut self) -> Value {
        self.call("Print", json!({"page": {"width": 21.0, "height": 29.7}}))
    }
}

impl Drop for Firefox {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
