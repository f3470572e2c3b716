//! The socket to gdb.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixListener;

use gdbstub::conn::{Connection, ConnectionExt};

use crate::debug::Endpoint;
use crate::linux::host;

/// Waits for one connection.
pub fn accept(endpoint: &Endpoint) -> io::Result<OwnedFd> {
    let announce = |endpoint: &Endpoint, must: bool| {
        if must || io::stderr().is_terminal() {
            _ = writeln!(io::stderr(), "rvrun: waiting for gdb: target remote {endpoint}");
        }
    };
    match endpoint {
        Endpoint::Port(port) => {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, *port))?;
            announce(&Endpoint::Port(listener.local_addr()?.port()), *port == 0);
            let (stream, _) = listener.accept()?;
            stream.set_nodelay(true)?;
            Ok(stream.into())
        }
        Endpoint::Socket(path) => {
            let listener = UnixListener::bind(path)?;
            announce(endpoint, false);
            let accepted = listener.accept();
            std::fs::remove_file(path)?;
            Ok(accepted?.0.into())
        }
    }
}

pub struct Link {
    input: BufReader<File>,
    output: Vec<u8>,
}

impl Link {
    pub fn new(socket: OwnedFd) -> Self {
        Self { input: BufReader::new(socket.into()), output: Vec::new() }
    }
}

impl Connection for Link {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.output.push(byte);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.input.get_mut().write_all(&std::mem::take(&mut self.output))
    }
}

impl ConnectionExt for Link {
    fn read(&mut self) -> io::Result<u8> {
        // `gdbstub` does not flush an acknowledgement that no answer follows.
        self.flush()?;
        let mut byte = [0];
        self.input.read_exact(&mut byte).map(|()| byte[0])
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        self.flush()?;
        if self.input.buffer().is_empty() && host::would_block(self.input.get_ref().as_raw_fd()) {
            return Ok(None);
        }
        self.input.fill_buf()?.first().copied().map(Some).ok_or(io::ErrorKind::UnexpectedEof.into())
    }
}
