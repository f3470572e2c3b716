//! Which words are pointers, in the structures whose layout a request's code selects.

pub type Words = &'static [usize];

/// With the structure's size in bytes. Drivers define many more.
pub fn of_ioctl(request: u32) -> (u64, Words) {
    const SG_IO: u64 = 0x2285;
    match u64::from(request) {
        libc::SIOCGIFCONF => (16, &[1]),
        libc::SIOCETHTOOL | libc::SIOCSHWTSTAMP | libc::SIOCGHWTSTAMP => (40, &[2]),
        SG_IO => (88, &[2, 3, 4]),
        _ => (0, &[]),
    }
}

pub fn of_socket_option(level: i32, name: i32) -> Words {
    match (level, name) {
        (libc::SOL_SOCKET, libc::SO_ATTACH_FILTER | libc::SO_ATTACH_REUSEPORT_CBPF) => &[1],
        _ => &[],
    }
}

pub fn of_bpf(command: u32) -> Words {
    match command {
        // On an element of a map, and on a batch of them.
        1..=4 | 21 => &[1, 2],
        24..=27 => &[0, 1, 2, 3],
        // PROG_LOAD and BTF_LOAD.
        5 => &[1, 2, 4, 10, 12, 15, 16, 19],
        18 => &[0, 1],
        // OBJ_PIN, OBJ_GET and RAW_TRACEPOINT_OPEN.
        6 | 7 | 17 => &[0],
        // PROG_TEST_RUN.
        10 => &[2, 3, 6, 7],
        // OBJ_GET_INFO_BY_FD, PROG_QUERY and TASK_FD_QUERY.
        15 => &[1],
        16 => &[2, 4, 5, 6],
        20 => &[2],
        _ => &[],
    }
}
