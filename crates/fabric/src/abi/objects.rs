//! libfabric's objects, the tables through which they are called, and those calls' arguments.

use std::ffi::{c_char, c_int, c_void};

use super::{fi_info, structures};

/// An entry of a table that Weft never calls.
type Unused = *const c_void;
type Context = *mut c_void;
type Descriptor = *mut c_void;
/// Makes an object `T` of a `Parent`, as the `Attributes` say.
type Open<Parent, Attributes, T> =
    unsafe extern "C" fn(*mut Parent, *mut Attributes, *mut *mut T, Context) -> c_int;

structures! { OBJECTS:
    struct fid {
        fclass: usize,
        context: Context,
        ops: *const fi_ops,
    }

    struct fi_ops {
        size: usize,
        close: unsafe extern "C" fn(*mut fid) -> c_int,
        bind: unsafe extern "C" fn(*mut fid, *mut fid, u64) -> c_int,
        control: unsafe extern "C" fn(*mut fid, c_int, *mut c_void) -> c_int,
    }

    struct fid_fabric {
        fid: fid,
        ops: *const fi_ops_fabric,
    }

    struct fi_ops_fabric {
        size: usize,
        domain: Open<fid_fabric, fi_info, fid_domain>,
    }

    struct fid_domain {
        fid: fid,
        ops: *const fi_ops_domain,
        mr: *const fi_ops_mr,
    }

    struct fi_ops_domain {
        size: usize,
        av_open: Open<fid_domain, fi_av_attr, fid_av>,
        cq_open: Open<fid_domain, fi_cq_attr, fid_cq>,
        endpoint: Open<fid_domain, fi_info, fid_ep>,
    }

    struct fi_ops_mr {
        size: usize,
        reg: Unused,
        regv: Unused,
        regattr: unsafe extern "C" fn(*mut fid, *const fi_mr_attr, u64, *mut *mut fid_mr) -> c_int,
    }

    struct fid_mr {
        fid: fid,
        mem_desc: Descriptor,
        key: u64,
    }

    struct fid_av {
        fid: fid,
        ops: *const fi_ops_av,
    }

    struct fi_ops_av {
        size: usize,
        insert: unsafe extern "C" fn(*mut fid_av, *const u8, usize, *mut u64, u64, Context) -> c_int,
    }

    struct fid_cq {
        fid: fid,
        ops: *const fi_ops_cq,
    }

    struct fi_ops_cq {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_msg_entry, usize) -> isize,
        readfrom: Unused,
        readerr: unsafe extern "C" fn(*mut fid_cq, *mut fi_cq_err_entry, u64) -> isize,
    }

    struct fid_ep {
        fid: fid,
        ops: *const fi_ops_ep,
        cm: *const fi_ops_cm,
        msg: *const fi_ops_msg,
        rma: *const fi_ops_rma,
    }

    struct fi_ops_ep {
        size: usize,
        cancel: Unused,
        getopt: Unused,
        setopt: unsafe extern "C" fn(*mut fid, c_int, c_int, *const c_void, usize) -> c_int,
    }

    struct fi_ops_cm {
        size: usize,
        setname: Unused,
        getname: unsafe extern "C" fn(*mut fid, *mut u8, *mut usize) -> c_int,
    }

    struct fi_ops_msg {
        size: usize,
        recv: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Descriptor, u64, Context) -> isize,
        recvv: Unused,
        recvmsg: Unused,
        send: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, Descriptor, u64, Context) -> isize,
        sendv: unsafe extern "C" fn(*mut fid_ep, *const libc::iovec, *mut Descriptor, usize, u64, Context) -> isize,
        sendmsg: Unused,
        inject: unsafe extern "C" fn(*mut fid_ep, *const u8, usize, u64) -> isize,
    }

    struct fi_ops_rma {
        size: usize,
        read: unsafe extern "C" fn(*mut fid_ep, *mut u8, usize, Descriptor, u64, u64, u64, Context) -> isize,
    }
}

// Weft allocates these, so they are whole. Fields that came after 1.17 are zero, and go by `later`.
structures! { ARGUMENTS:
    #[derive(Default)]
    struct fi_av_attr {
        r#type: c_int,
        rx_ctx_bits: c_int,
        count: usize,
        ep_per_node: usize,
        name: *const c_char,
        map_addr: *mut c_void,
        flags: u64,
    }

    #[derive(Default)]
    struct fi_cq_attr {
        size: usize,
        flags: u64,
        format: c_int,
        wait_obj: c_int,
        signaling_vector: c_int,
        wait_cond: c_int,
        wait_set: *mut c_void,
        later: [usize; 4],
    }

    #[derive(Default)]
    struct fi_mr_attr {
        mr_iov: *const c_void,
        iov_count: usize,
        access: u64,
        offset: u64,
        requested_key: u64,
        context: Context,
        auth_key_size: usize,
        auth_key: *mut u8,
        iface: c_int,
        device: u64,
        later: [usize; 8],
    }

    struct fi_cq_msg_entry {
        op_context: Context,
        flags: u64,
        len: usize,
    }

    #[derive(Default)]
    struct fi_cq_err_entry {
        op_context: Context,
        flags: u64,
        len: usize,
        buf: *mut c_void,
        data: u64,
        tag: u64,
        olen: usize,
        err: c_int,
        prov_errno: c_int,
        err_data: *mut c_void,
        err_data_size: usize,
        later: [usize; 4],
    }

    #[derive(Default)]
    struct fi_context2 {
        internal: [usize; 8],
    }
}

structures! { ARGUMENTS_SINCE_1_20:
    struct fi_mr_dmabuf {
        fd: c_int,
        offset: u64,
        len: usize,
        base_addr: usize,
    }
}
