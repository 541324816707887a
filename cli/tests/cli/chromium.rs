//! Headless Chromium under the DevTools protocol: `CHROMIUM`, or else `chromium` on the `PATH`.

use serde_json::{Value, json};
use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

const FLAGS: &[&str] = &[
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-smooth-scrolling",
    "--remote-debugging-pipe",
];

/// The browser reads commands from descriptor 3 and answers on 4.
const WITH_PIPES: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >&2"#;
const PATIENCE: Duration = Duration::from_secs(60);

#[cfg(unix)]
fn is_root(own_folder: &Path) -> bool {
    std::os::unix::fs::MetadataExt::uid(&own_folder.metadata().unwrap()) == 0
}

#[cfg(not(unix))]
fn is_root(_: &Path) -> bool {
    false
}

pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    /// What the script sent while a command was under way.
    requests: VecDeque<Value>,
    session: Option<Value>,
    log: tempfile::NamedTempFile,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let (profile, log) =
            (tempfile::tempdir().unwrap(), tempfile::NamedTempFile::new().unwrap());
        let mut command = Command::new("sh");
        command.args(["-c", WITH_PIPES]);
        command.arg(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
        command.args(FLAGS).arg(format!("--user-data-dir={}", profile.path().display()));
        if is_root(profile.path()) {
            // Chromium refuses to start as root without this.
            command.arg("--no-sandbox");
        }
        command.arg("about:blank");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let mut process = command.spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap()).split(0).map_while(Result::ok);
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            for bytes in answers {
                _ = sender.send(serde_json::from_slice(&bytes).unwrap());
            }
        });
        Self { process, messages, requests: VecDeque::new(), session: None, log, _profile: profile }
    }

    fn receive(&mut self) -> Value {
        let message = self.messages.recv_timeout(PATIENCE).unwrap_or_else(|error| {
            panic!("the browser: {error}\n{}", std::fs::read_to_string(self.log.path()).unwrap())
        });
        if message["method"] == "Runtime.bindingCalled" {
            let payload = message["params"]["payload"].as_str().unwrap();
            self.requests.push_back(serde_json::from_str(payload).unwrap());
        }
        message
    }

    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let mut command = json!({ "id": 1, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        // If the browser has gone, the wait for its answer says why.
        _ = self.process.stdin.as_ref().unwrap().write_all(format!("{command}\0").as_bytes());
        loop {
            let mut message = self.receive();
            if message["id"] == 1 {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
        }
    }

    /// Goes to a new tab of 1280 by 720, in which `script` runs before the page's own scripts.
    pub fn open(&mut self, url: &str, script: &str) {
        self.session = None;
        let target = self.call("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        self.session = Some(self.call("Target.attachToTarget", attach)["sessionId"].take());
        let window =
            json!({ "width": 1280, "height": 720, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", window);
        self.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        self.call("Page.enable", json!({}));
        self.call("Runtime.enable", json!({}));
        self.call("Runtime.addBinding", json!({ "name": "tellDriver" }));
        self.call("Page.addScriptToEvaluateOnNewDocument", json!({ "source": script }));
        self.call("Page.navigate", json!({ "url": url }));
    }

    /// The next JSON that the script gave to `tellDriver`.
    pub fn next_request(&mut self) -> Value {
        loop {
            match self.requests.pop_front() {
                Some(request) => return request,
                None => _ = self.receive(),
            }
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Chromium exits when its pipe closes, and ends its own child processes. A kill would not.
        drop(self.process.stdin.take());
        while self.messages.recv_timeout(PATIENCE).is_ok() {}
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
