//! The system's libpcap, loaded at run time so that reading files does not need it.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::net::IpAddr;
use std::ptr::{self, NonNull};
use std::{iter, slice};

use libloading::Library;

use super::error::Problem;
use crate::limits::capture::{KERNEL_BUFFER, POLL, SNAPLEN};
use crate::model::Time;

const PROMISCUOUS_UNSUPPORTED: c_int = 2;
const NO_SUCH_DEVICE: c_int = -5;
const PERMISSION_DENIED: c_int = -8;
const NOT_UP: c_int = -9;
const PROMISCUOUS_DENIED: c_int = -11;
const LOAD_WIRE_LEN: u16 = 0x80;
const RETURN_LOADED: u16 = 0x16;
const NANOSECOND_PRECISION: c_int = 1;
const LINUX_COOKED_V2: c_int = 276;
const UNKNOWN_NETMASK: u32 = u32::MAX;
const AF_INET: c_int = 2;
#[cfg(unix)]
const AF_INET6: c_int = libc::AF_INET6;
#[cfg(windows)]
const AF_INET6: c_int = 23;

type Pcap = NonNull<c_void>;
type ErrorBuffer = [c_char; 256];

/// `pcap_pkthdr`, whose `timeval` is two of `T`.
#[repr(C)]
struct PacketHeader<T> {
    seconds: T,
    fraction: T,
    captured: u32,
    wire_len: u32,
}

/// `bpf_insn`.
#[repr(C)]
struct Instruction {
    code: u16,
    jumps: [u8; 2],
    constant: u32,
}

#[repr(C)]
struct Program {
    len: c_uint,
    instructions: *const Instruction,
}

/// The first fields of `pcap_if`.
#[repr(C)]
struct Device {
    next: *const Device,
    name: *const c_char,
    description: *const c_char,
    addresses: *const Address,
}

/// The first fields of `pcap_addr`.
#[repr(C)]
struct Address {
    next: *const Address,
    address: *const libc::sockaddr,
}

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        /// The loaded library.
        pub struct Libpcap {
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Libpcap {
            fn bind(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: the signatures are those of pcap.h, and the library lives as long as the pointers.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name))?,)* _library: library }) }
            }
        }
    };
}

functions! {
    pcap_findalldevs(*mut *const Device, *mut ErrorBuffer) -> c_int;
    pcap_freealldevs(*const Device);
    pcap_create(*const c_char, *mut ErrorBuffer) -> Option<Pcap>;
    pcap_set_snaplen(Pcap, c_int) -> c_int;
    pcap_set_promisc(Pcap, c_int) -> c_int;
    pcap_set_timeout(Pcap, c_int) -> c_int;
    pcap_set_buffer_size(Pcap, c_int) -> c_int;
    pcap_set_tstamp_precision(Pcap, c_int) -> c_int;
    pcap_activate(Pcap) -> c_int;
    pcap_setnonblock(Pcap, c_int, *mut ErrorBuffer) -> c_int;
    pcap_datalink(Pcap) -> c_int;
    pcap_set_datalink(Pcap, c_int) -> c_int;
    pcap_compile(Pcap, *mut Program, *const c_char, c_int, u32) -> c_int;
    pcap_setfilter(Pcap, *mut Program) -> c_int;
    pcap_freecode(*mut Program);
    pcap_offline_filter(*const Program, *const c_void, *const u8) -> c_int;
    pcap_next_ex(Pcap, *mut *const c_void, *mut *const u8) -> c_int;
    pcap_stats(Pcap, *mut [c_uint; 6]) -> c_int;
    pcap_geterr(Pcap) -> *const c_char;
    pcap_close(Pcap);
}

/// # Safety
/// `text` is null or a C string.
unsafe fn string(text: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

fn failure(message: &ErrorBuffer) -> Problem {
    // SAFETY: the buffer began as zeros, and libpcap ends what it writes with one.
    Problem::Libpcap(unsafe { string(message.as_ptr()) }.unwrap_or_default())
}

/// # Safety
/// `address` is null or a socket address as long as its family needs.
unsafe fn ip_address(address: *const libc::sockaddr) -> Option<IpAddr> {
    // SAFETY: the caller's promise. Every system puts the addresses at these offsets.
    unsafe {
        match c_int::from(address.as_ref()?.sa_family) {
            AF_INET => Some(address.byte_add(4).cast::<[u8; 4]>().read().into()),
            AF_INET6 => Some(address.byte_add(8).cast::<[u8; 16]>().read().into()),
            _ => None,
        }
    }
}

#[cfg(unix)]
fn find_library() -> Result<Library, String> {
    let names: &[&str] = if cfg!(target_vendor = "apple") {
        &["libpcap.A.dylib"]
    } else {
        &["libpcap.so.1", "libpcap.so.0.8", "libpcap.so"]
    };
    // SAFETY: loading libpcap runs no initialiser with preconditions.
    let found = names.iter().find_map(|&name| unsafe { Library::new(name) }.ok());
    found.ok_or_else(|| format!("tried {}", names.join(", ")))
}

/// Looks only in the system's folders, since anyone can plant a DLL beside a capture or a download.
#[cfg(windows)]
fn find_library() -> Result<Library, String> {
    use libloading::os::windows::{
        LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR as ITS_FOLDER, LOAD_LIBRARY_SEARCH_SYSTEM32 as SYSTEM,
        Library,
    };
    let root = std::path::PathBuf::from(std::env::var_os("SystemRoot").unwrap_or_default());
    let npcap = root.join(r"System32\Npcap\wpcap.dll");
    // SAFETY: loading it runs no initialiser with preconditions.
    let found = unsafe {
        // It needs the Packet.dll in its folder.
        Library::load_with_flags(&npcap, ITS_FOLDER | SYSTEM)
            .or_else(|_| Library::load_with_flags("wpcap.dll", SYSTEM))
    };
    found.map(Into::into).map_err(|_| format!("tried {} and System32", npcap.display()))
}

impl Libpcap {
    pub fn load() -> Result<Self, Problem> {
        let library = find_library().map_err(Problem::NoLibrary)?;
        Self::bind(library).map_err(|error| Problem::NoLibrary(format!("it is too old: {error}")))
    }

    /// Whether libpcap was built with 64-bit times. On 32-bit systems that differs between distributions.
    fn has_wide_times(&self) -> bool {
        if cfg!(windows) {
            return false;
        }
        // A filter that returns the frame's length shows where in a header libpcap looks for it.
        let filter = [LOAD_WIRE_LEN, RETURN_LOADED].map(|code| Instruction {
            code,
            jumps: [0; 2],
            constant: 0,
        });
        let program = Program { len: 2, instructions: filter.as_ptr() };
        let header = PacketHeader { seconds: 0_i64, fraction: 0, captured: 0, wire_len: 1 };
        // SAFETY: the header is of the larger layout, and the filter reads no byte of the frame.
        unsafe {
            (self.pcap_offline_filter)(&program, (&raw const header).cast(), [0].as_ptr()) == 1
        }
    }

    pub fn interfaces(&self) -> Result<Vec<Interface>, Problem> {
        let (mut first, mut message) = (ptr::null(), [0; _]);
        // SAFETY: the lists are libpcap's own, and everything is copied out before they are freed.
        unsafe {
            if (self.pcap_findalldevs)(&mut first, &mut message) != 0 {
                return Err(failure(&message));
            }
            let interfaces = iter::successors(first.as_ref(), |device| device.next.as_ref())
                .map(|device| Interface {
                    name: string(device.name).unwrap_or_default(),
                    description: string(device.description),
                    addresses: iter::successors(device.addresses.as_ref(), |entry| {
                        entry.next.as_ref()
                    })
                    .filter_map(|entry| ip_address(entry.address))
                    .collect(),
                })
                .collect();
            (self.pcap_freealldevs)(first);
            Ok(interfaces)
        }
    }

    /// Starts a capture that never blocks.
    pub fn open(
        self,
        interface: &str,
        filter: Option<&str>,
        promiscuous: bool,
    ) -> Result<Handle, Problem> {
        let name = CString::new(interface).map_err(|_| Problem::NoSuchInterface)?;
        let mut message = [0; _];
        // SAFETY: both pointers outlive the call.
        let pcap = unsafe { (self.pcap_create)(name.as_ptr(), &mut message) }
            .ok_or_else(|| failure(&message))?;
        let has_wide_times = self.has_wide_times();
        let mut handle =
            Handle { library: self, pcap, nanos_per_tick: 1000, has_wide_times, promiscuous };
        handle.activate()?;
        // This header names the interface, so a bridge's copies can be told from retransmissions.
        // Only `any` accepts it.
        // SAFETY: the handle is valid.
        unsafe { (handle.library.pcap_set_datalink)(pcap, LINUX_COOKED_V2) };
        if let Some(filter) = filter {
            handle
                .set_filter(filter)
                .map_err(|reason| Problem::BadFilter { filter: filter.into(), reason })?;
        }
        Ok(handle)
    }
}

/// Something that can be captured on.
#[derive(Clone, Debug)]
pub struct Interface {
    pub name: String,
    pub description: Option<String>,
    pub addresses: Vec<IpAddr>,
}

/// A frame in libpcap's buffer.
pub struct Captured<'a> {
    pub time: Time,
    pub wire_len: u32,
    pub bytes: &'a [u8],
}

/// An open capture. `pcap` is valid until it is dropped, which every call below relies on.
pub struct Handle {
    library: Libpcap,
    pcap: Pcap,
    nanos_per_tick: i64,
    has_wide_times: bool,
    /// Whether the adapter also hands over frames for other hosts.
    pub promiscuous: bool,
}

// SAFETY: a libpcap handle may be used from any thread, one at a time.
unsafe impl Send for Handle {}

impl Handle {
    fn activate(&mut self) -> Result<(), Problem> {
        let (library, pcap, mut message) = (&self.library, self.pcap, [0; _]);
        // SAFETY: the handle is valid. The setters fail only on one that is active already.
        unsafe {
            (library.pcap_set_snaplen)(pcap, SNAPLEN);
            (library.pcap_set_promisc)(pcap, self.promiscuous.into());
            // Not immediate mode, in which Linux gives every frame a slot of the whole snap length.
            (library.pcap_set_timeout)(pcap, POLL.as_millis() as c_int);
            (library.pcap_set_buffer_size)(pcap, KERNEL_BUFFER);
            if (library.pcap_set_tstamp_precision)(pcap, NANOSECOND_PRECISION) == 0 {
                self.nanos_per_tick = 1;
            }
            let status = (library.pcap_activate)(pcap);
            self.promiscuous &= status != PROMISCUOUS_UNSUPPORTED;
            match status {
                NO_SUCH_DEVICE => Err(Problem::NoSuchInterface),
                PERMISSION_DENIED | PROMISCUOUS_DENIED => Err(Problem::NoPermission),
                NOT_UP => Err(Problem::InterfaceDown),
                ..0 => Err(Problem::Libpcap(self.last_error())),
                _ if (library.pcap_setnonblock)(pcap, 1, &mut message) != 0 => {
                    Err(failure(&message))
                }
                _ => Ok(()),
            }
        }
    }

    fn set_filter(&mut self, filter: &str) -> Result<(), String> {
        let text = CString::new(filter).map_err(|error| error.to_string())?;
        let mut program = Program { len: 0, instructions: ptr::null() };
        // SAFETY: the handle is valid, and the program is freed only once it has been compiled.
        let status = unsafe {
            if (self.library.pcap_compile)(
                self.pcap,
                &mut program,
                text.as_ptr(),
                1,
                UNKNOWN_NETMASK,
            ) != 0
            {
                return Err(self.last_error());
            }
            let status = (self.library.pcap_setfilter)(self.pcap, &mut program);
            (self.library.pcap_freecode)(&mut program);
            status
        };
        if status == 0 { Ok(()) } else { Err(self.last_error()) }
    }

    /// The link type, as libpcap numbers them on this system.
    pub fn datalink(&self) -> u16 {
        // SAFETY: the handle is valid.
        unsafe { (self.library.pcap_datalink)(self.pcap) as u16 }
    }

    /// The next frame, if one is ready.
    pub fn next_frame(&mut self) -> Result<Option<Captured<'_>>, Problem> {
        let (mut header, mut data) = (ptr::null(), ptr::null());
        // SAFETY: on success both pointers are valid until the next call, which the borrow of `self` holds off.
        unsafe {
            match (self.library.pcap_next_ex)(self.pcap, &mut header, &mut data) {
                1 if self.has_wide_times => Ok(Some(self.captured::<i64>(header, data))),
                1 => Ok(Some(self.captured::<u32>(header, data))),
                0 => Ok(None),
                _ => Err(Problem::Libpcap(self.last_error())),
            }
        }
    }

    /// # Safety
    /// `header` is a `PacketHeader<T>`, and `data` its frame.
    unsafe fn captured<T: Into<i64>>(
        &self,
        header: *const c_void,
        data: *const u8,
    ) -> Captured<'_> {
        // SAFETY: the caller's promise.
        unsafe {
            let PacketHeader::<T> { seconds, fraction, captured, wire_len } =
                ptr::read_unaligned(header.cast());
            // The upper half of a wide fraction is padding on some systems.
            let nanos = i64::from(fraction.into() as u32) * self.nanos_per_tick;
            let time = Time(seconds.into() * 1_000_000_000 + nanos);
            Captured { time, wire_len, bytes: slice::from_raw_parts(data, captured as usize) }
        }
    }

    /// Frames received and dropped so far, modulo 2^32.
    pub fn counts(&mut self) -> Option<(u32, u32)> {
        let mut counts = [0; _];
        // SAFETY: the handle is valid, and `pcap_stat` has three such fields, or six on Windows.
        (unsafe { (self.library.pcap_stats)(self.pcap, &mut counts) } == 0)
            .then_some((counts[0], counts[1]))
    }

    fn last_error(&self) -> String {
        // SAFETY: the handle is valid, and its message is a C string.
        unsafe { string((self.library.pcap_geterr)(self.pcap)) }.unwrap_or_default()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        // SAFETY: the handle is valid, and is not used again.
        unsafe { (self.library.pcap_close)(self.pcap) }
    }
}
