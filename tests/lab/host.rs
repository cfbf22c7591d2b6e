//! A network namespace whose only way out is a tun device.

use std::fs::File;
use std::net::Ipv4Addr;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::process::{Lines, Process};

pub struct Host {
    /// socat, which passes the tun device's packets to a socket. The namespace ends with its last process.
    tun: Process,
    tcpdump: Option<(Process, Lines)>,
}

impl Host {
    /// The host, and the socket at which its IP packets come and go.
    pub fn new(address: Ipv4Addr) -> (Self, UnixDatagram) {
        let (ours, theirs) = UnixDatagram::pair().unwrap();
        let socat = Command::new("unshare")
            .args(["--net", "socat", "-d", "-d", "FD:0"])
            .arg(format!("TUN:{address}/24,tun-name=lab,iff-no-pi,iff-up"))
            .stdin(OwnedFd::from(theirs))
            .stderr(Stdio::piped())
            .spawn();
        let mut tun = Process(socat.expect("the lab needs unshare and socat"));
        tun.stderr().wait_for("starting data transfer loop");
        let host = Self { tun, tcpdump: None };
        host.run("ip route add default dev lab");
        (host, ours)
    }

    /// A command that runs on this host. Its words are split at white space.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--net", "--target", &self.tun.0.id().to_string()]);
        command.args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// Changes a kernel setting of this namespace.
    pub fn set(&self, name: &str, value: &str) {
        let output = self.command("sysctl").arg(format!("{name}={value}")).output().unwrap();
        assert!(output.status.success(), "cannot set {name}");
    }

    pub fn record(&mut self, path: &Path) {
        let tcpdump = self
            .command("tcpdump -i lab --immediate-mode -s 2000 -U -w - ip")
            .stdout(File::create(path).unwrap())
            .stderr(Stdio::piped())
            .spawn();
        let mut tcpdump = Process(tcpdump.unwrap());
        let mut log = tcpdump.stderr();
        log.wait_for("listening");
        self.tcpdump = Some((tcpdump, log));
    }

    pub fn stop_recording(&mut self) {
        let (tcpdump, log) = self.tcpdump.take().unwrap();
        tcpdump.signal("INT");
        let log = log.until_end();
        assert!(log.contains("\n0 packets dropped by kernel"), "{log}");
    }
}
