//! Runs commands: a step of the set-up, which must succeed, or a test, which may do anything.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

pub trait Succeed {
    /// Runs a step of the set-up and returns its standard output.
    fn succeed(&mut self) -> Result<String>;
}

impl Succeed for Command {
    fn succeed(&mut self) -> Result<String> {
        let output = self.stderr(Stdio::inherit()).output().with_context(|| format!("cannot start {self:?}"))?;
        ensure!(output.status.success(), "{self:?} failed with {}", output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// How a test ended.
pub struct Finished {
    /// None if it ran out of time.
    pub status: Option<ExitStatus>,
    /// Standard output and standard error together.
    pub output: String,
    pub time: Duration,
    /// User and system time together.
    pub processor_seconds: f64,
}

impl Finished {
    /// The output, or an error that ends with it, unless the test exited with 0.
    pub fn success(self) -> Result<String> {
        let status = self.status.with_context(|| format!("still running after {:.0?}\n{}", self.time, self.output))?;
        ensure!(status.success(), "{status}\n{}", self.output);
        Ok(self.output)
    }

    /// Like `success`, for a test that also prints `proof` when it has run to its end.
    pub fn success_with(self, proof: &str) -> Result<String> {
        let output = self.success()?;
        ensure!(output.contains(proof), "the output lacks {proof:?}\n{output}");
        Ok(output)
    }
}

/// Runs a test in a session of its own, and kills its process group when it ends or time is up.
pub fn run(command: &mut Command, seconds: u32) -> Result<Finished> {
    // SAFETY: the name is a C string, and the new descriptor has no other owner.
    let mut log = unsafe { File::from_raw_fd(check(libc::memfd_create(c"log".as_ptr(), libc::MFD_CLOEXEC))?) };
    // SAFETY: setting flags touches no memory, and the other calls are safe between fork and exec.
    unsafe {
        check(libc::fcntl(log.as_raw_fd(), libc::F_SETFL, libc::O_APPEND))?;
        command.pre_exec(|| {
            // A shell ignores these for a job in the background, and tests rely on them.
            for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT] {
                libc::signal(signal, libc::SIG_DFL);
            }
            libc::close_range(3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC as i32);
            check(libc::setsid()).map(drop)
        });
    }
    let (processor_start, start) = (processor_seconds_of_children(), Instant::now());
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
    let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
    // SAFETY: the child is not yet reaped, so its id names only it and its group.
    let has_ended = unsafe {
        let process = File::from_raw_fd(check(libc::syscall(libc::SYS_pidfd_open, child.id(), 0) as i32)?);
        let mut wanted = libc::pollfd { fd: process.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let ready = libc::poll(&mut wanted, 1, seconds as i32 * 1000);
        libc::kill(-(child.id() as i32), libc::SIGKILL);
        ready > 0
    };
    let (time, status, mut output) = (start.elapsed(), child.wait()?, Vec::new());
    let processor_seconds = processor_seconds_of_children() - processor_start;
    log.rewind()?;
    log.read_to_end(&mut output)?;
    let output = String::from_utf8_lossy(&output).into_owned();
    Ok(Finished { status: has_ended.then_some(status), output, time, processor_seconds })
}

fn processor_seconds_of_children() -> f64 {
    // SAFETY: zeros are a valid `rusage`, which the call fills.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum()
}

/// Gives the command a network of its own, with nothing but loopback.
pub fn on_loopback(command: &mut Command) -> &mut Command {
    // SAFETY: the calls take no pointers.
    let (user, group) = unsafe { (libc::geteuid(), libc::getegid()) };
    let maps = [
        ("setgroups", "deny".to_owned()),
        ("uid_map", format!("{user} {user} 1")),
        ("gid_map", format!("{group} {group} 1")),
    ];
    let maps = maps.map(|(name, text)| (format!("/proc/self/{name}"), text));
    // SAFETY: xtask has one thread, so the child may do anything, and `ifreq` is plain data.
    unsafe {
        command.pre_exec(move || {
            if user != 0 {
                check(libc::unshare(libc::CLONE_NEWUSER))?;
                maps.iter().try_for_each(|(path, text)| std::fs::write(path, text))?;
            }
            check(libc::unshare(libc::CLONE_NEWNET))?;
            let mut request: libc::ifreq = std::mem::zeroed();
            request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
            request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
            let socket = check(libc::socket(libc::AF_INET, libc::SOCK_DGRAM | libc::SOCK_CLOEXEC, 0))?;
            check(libc::ioctl(socket, libc::SIOCSIFFLAGS, &request)).map(drop)
        })
    }
}

fn check(returned: i32) -> io::Result<i32> {
    if returned < 0 { Err(io::Error::last_os_error()) } else { Ok(returned) }
}
