//! Reading, making and freeing handles. Requests have their own module.

use std::sync::LazyLock;

use weft_mpi::{
    Attributed, Class, Comm, Datatype, Error, File, Group, Handler, Id, Info, Message, Result,
    Window, ensure,
};

use crate::registry::{Holder, Registry};
use crate::{Abi, Arg, Binding, Int, Place, Space};

/// A program that leaks communicators is told so before they fill the memory.
const MOST_COMMS: usize = 1 << 18;

pub(crate) static COMMS: Registry<Comm> = Registry::of_at_most(MOST_COMMS);
pub(crate) static DATATYPES: Registry<Datatype> = Registry::new();
pub(crate) static FILES: Registry<File> = Registry::new();
pub(crate) static WINDOWS: Registry<Window> = Registry::new();
static GROUPS: Registry<Group> = Registry::new();
static HANDLERS: Registry<Handler> = Registry::new();
static INFOS: Registry<Info> = Registry::new();
static MESSAGES: Registry<Message> = Registry::new();

type Handle<A> = Arg<<A as Abi>::Handle>;

impl<A: Abi> Binding<A> {
    #[cold]
    pub(crate) fn invalid(self, space: Space, handle: isize, name: &str) -> Error {
        let (class, noun, null) = match space {
            Space::Comm => (Class::Comm, "a communicator", "MPI_COMM"),
            Space::Datatype => (Class::Type, "a datatype", "MPI_DATATYPE"),
            Space::File => (Class::File, "a file", "MPI_FILE"),
            Space::Group => (Class::Group, "a group", "MPI_GROUP"),
            Space::Handler => (Class::Errhandler, "an error handler", "MPI_ERRHANDLER"),
            Space::Info => (Class::Info, "an info object", "MPI_INFO"),
            Space::Message => (Class::Request, "a message", "MPI_MESSAGE"),
            Space::Op => (Class::Op, "an operation", "MPI_OP"),
            Space::Request => (Class::Request, "a request", "MPI_REQUEST"),
            Space::Session => (Class::Session, "a session", "MPI_SESSION"),
            Space::Stream => (Class::Arg, "a stream", "MPIX_STREAM"),
            Space::Window => (Class::Win, "a window", "MPI_WIN"),
        };
        if handle == A::null(space) {
            Error::new(class, format_args!("{name} is {null}_NULL"))
        } else {
            Error::new(
                class,
                format_args!("{name} ({:#x}) is not {noun}, or has been freed", handle as u32),
            )
        }
    }

    #[inline]
    pub(crate) fn lookup<T: Send + Sync>(
        self,
        space: Space,
        registry: &'static Registry<T>,
        arg: Arg<impl Int>,
    ) -> Result<&'static T> {
        let handle = arg.value.widen();
        A::key(space, handle)
            .and_then(|key| registry.get(key))
            .ok_or_else(|| self.invalid(space, handle, arg.name))
    }

    pub(crate) fn issue<H: Int>(self, space: Space, key: Result<u32>) -> Result<H> {
        Ok(H::narrow(A::handle(space, key?)))
    }

    /// Frees the handle of an object that has no identity. A predefined one is only set to null.
    pub(crate) fn remove<T: Send + Sync>(
        self,
        space: Space,
        registry: &Registry<T>,
        place: Place<A::Handle>,
    ) -> Option<T> {
        let key = A::key(space, place.get().value.widen());
        place.set(Int::narrow(A::null(space)));
        registry.remove(key?)
    }

    pub(crate) fn release<T: Send + Sync, H: Int>(
        self,
        space: Space,
        registry: &Registry<T>,
        id: Id,
        place: Place<H>,
    ) -> Result<()> {
        registry.release(id, Holder::Program);
        place.set(H::narrow(A::null(space)));
        Ok(())
    }

    /// Reads a communicator.
    #[inline(always)]
    pub fn comm(self, arg: Arg<impl Int>) -> Result<&'static Comm> {
        match arg.value.widen() {
            handle if handle == A::COMM_WORLD => Comm::world(),
            handle if handle == A::COMM_SELF => Comm::own(),
            _ => self.lookup(Space::Comm, &COMMS, arg),
        }
    }

    /// Reads a communicator that may be null.
    pub fn comm_or_null(self, arg: Handle<A>) -> Result<Option<&'static Comm>> {
        (arg.value.widen() != A::null(Space::Comm)).then(|| self.comm(arg)).transpose()
    }

    pub(crate) fn predefined_comm(self, id: Id) -> Option<isize> {
        let comms = [(Comm::world(), A::COMM_WORLD), (Comm::own(), A::COMM_SELF)];
        comms.into_iter().find_map(|(comm, handle)| (comm.ok()?.id() == id).then_some(handle))
    }

    pub(crate) fn hold_comm(self, comm: &Comm, holder: Holder) -> Result<A::Handle> {
        match self.predefined_comm(comm.id()) {
            Some(handle) => Ok(Int::narrow(handle)),
            None => self.issue(Space::Comm, COMMS.hold(comm.id(), comm.clone(), holder)),
        }
    }

    /// Writes a communicator, or `MPI_COMM_NULL`.
    pub fn put_comm(self, comm: impl Into<Option<Comm>>) -> Result<A::Handle> {
        comm.into().map_or(Ok(Int::narrow(A::null(Space::Comm))), |comm| {
            self.hold_comm(&comm, Holder::Program)
        })
    }

    /// Frees a communicator.
    pub fn free_comm(self, place: Place<A::Handle>) -> Result<()> {
        let comm = self.comm(place.get())?.clone();
        comm.retire()?;
        self.release(Space::Comm, &COMMS, comm.id(), place)
    }

    /// Reads a group.
    pub fn group(self, arg: Handle<A>) -> Result<&'static Group> {
        if arg.value.widen() == A::GROUP_EMPTY {
            Ok(Group::empty())
        } else {
            self.lookup(Space::Group, &GROUPS, arg)
        }
    }

    /// Writes a group.
    pub fn put_group(self, group: Group) -> Result<A::Handle> {
        if group.size() == 0 {
            Ok(Int::narrow(A::GROUP_EMPTY))
        } else {
            self.issue(Space::Group, GROUPS.insert(group))
        }
    }

    /// Frees a group.
    pub fn free_group(self, place: Place<A::Handle>) -> Result<()> {
        self.remove(Space::Group, &GROUPS, place);
        Ok(())
    }

    /// Reads a datatype.
    #[inline(always)]
    pub fn datatype(self, arg: Handle<A>) -> Result<&'static Datatype> {
        match A::decode(arg.value.widen()) {
            Some(basic) => Ok(Datatype::named(basic)),
            None => self.lookup(Space::Datatype, &DATATYPES, arg),
        }
    }

    /// Reads a datatype that may be null.
    pub fn datatype_or_null(self, arg: Handle<A>) -> Result<Option<&'static Datatype>> {
        (arg.value.widen() != A::null(Space::Datatype)).then(|| self.datatype(arg)).transpose()
    }

    /// Reads a datatype that is fit for communication.
    #[inline(always)]
    pub fn committed(self, arg: Handle<A>) -> Result<&'static Datatype> {
        let datatype = self.datatype(arg)?;
        ensure!(
            datatype.is_committed(),
            Type,
            "{} is not committed; call MPI_Type_commit first",
            arg.name
        );
        Ok(datatype)
    }

    /// Reads a datatype that is passed by pointer.
    pub fn held_datatype(self, arg: Arg<*mut A::Handle>) -> Result<&'static Datatype> {
        self.datatype(arg.item(0)?)
    }

    pub(crate) fn hold_datatype(self, datatype: &Datatype, holder: Holder) -> Result<A::Handle> {
        match datatype.as_basic() {
            Some(basic) => Ok(Int::narrow(A::encode(basic))),
            None => {
                self.issue(Space::Datatype, DATATYPES.hold(datatype.id(), datatype.clone(), holder))
            }
        }
    }

    /// Writes a datatype, or `MPI_DATATYPE_NULL`.
    pub fn put_datatype(self, datatype: impl Into<Option<Datatype>>) -> Result<A::Handle> {
        let null = Int::narrow(A::null(Space::Datatype));
        datatype.into().map_or(Ok(null), |datatype| self.hold_datatype(&datatype, Holder::Program))
    }

    /// Frees a datatype.
    pub fn free_datatype(self, place: Place<A::Handle>) -> Result<()> {
        let datatype = self.datatype(place.get())?.clone();
        ensure!(!datatype.is_predefined(), Type, "datatype is predefined, so it cannot be freed");
        if DATATYPES.program_holds(datatype.id()) == 1 {
            datatype.delete_attributes()?;
        }
        self.release(Space::Datatype, &DATATYPES, datatype.id(), place)
    }

    /// Reads an info object.
    pub fn info(self, arg: Handle<A>) -> Result<&'static Info> {
        static ENVIRONMENT: LazyLock<Info> = LazyLock::new(Info::of_job);
        if arg.value.widen() == A::INFO_ENV {
            Ok(&ENVIRONMENT)
        } else {
            self.lookup(Space::Info, &INFOS, arg)
        }
    }

    /// Reads an info object that may be null.
    pub fn hints(self, arg: Handle<A>) -> Result<Info> {
        if arg.value.widen() == A::null(Space::Info) {
            Ok(Info::default())
        } else {
            self.info(arg).cloned()
        }
    }

    /// Writes a new info object, or `MPI_INFO_NULL`.
    pub fn put_info(self, info: impl Into<Option<Info>>) -> Result<A::Handle> {
        let null = Int::narrow(A::null(Space::Info));
        info.into().map_or(Ok(null), |info| self.issue(Space::Info, INFOS.insert(info)))
    }

    /// Frees an info object.
    pub fn free_info(self, place: Place<A::Handle>) -> Result<()> {
        ensure!(
            place.get().value.widen() != A::INFO_ENV,
            Info,
            "info is MPI_INFO_ENV, which cannot be freed"
        );
        self.remove(Space::Info, &INFOS, place);
        Ok(())
    }

    /// Reads an error handler.
    pub fn handler(self, arg: Handle<A>) -> Result<Handler> {
        match A::decode(arg.value.widen()) {
            Some(policy) => Ok(Handler::Predefined(policy)),
            None => self.lookup(Space::Handler, &HANDLERS, arg).cloned(),
        }
    }

    /// Writes an error handler.
    pub fn put_handler(self, handler: Handler) -> Result<A::Handle> {
        match &handler {
            Handler::Predefined(policy) | Handler::Initial(policy) => {
                Ok(Int::narrow(A::encode(*policy)))
            }
            Handler::User(user) => {
                self.issue(Space::Handler, HANDLERS.hold(user.id, handler.clone(), Holder::Program))
            }
        }
    }

    /// Frees an error handler. The objects that have it keep it.
    pub fn free_handler(self, place: Place<A::Handle>) -> Result<()> {
        if let Handler::User(user) = self.handler(place.get())? {
            HANDLERS.release(user.id, Holder::Program);
        }
        place.set(Int::narrow(A::null(Space::Handler)));
        self.then_destroy(Ok(()))
    }

    /// Reads a file.
    pub fn file(self, arg: Arg<isize>) -> Result<&'static File> {
        self.lookup(Space::File, &FILES, arg)
    }

    /// Reads a file that may be null.
    pub fn file_or_null(self, arg: Arg<isize>) -> Result<Option<&'static File>> {
        (arg.value != A::null(Space::File)).then(|| self.file(arg)).transpose()
    }

    /// Writes a new file.
    pub fn put_file(self, file: File) -> Result<isize> {
        self.issue(Space::File, FILES.hold(file.id(), file, Holder::Program))
    }

    /// Closes a file. Its handle is freed even if that fails, since it cannot be tried again.
    pub fn free_file(self, place: Place<isize>) -> Result<()> {
        let file = self.file(place.get())?.clone();
        file.close().and(self.release(Space::File, &FILES, file.id(), place))
    }

    /// Reads a window.
    pub fn window(self, arg: Arg<impl Int>) -> Result<&'static Window> {
        self.lookup(Space::Window, &WINDOWS, arg)
    }

    /// Reads a window that may be null.
    pub fn window_or_null(self, arg: Handle<A>) -> Result<Option<&'static Window>> {
        (arg.value.widen() != A::null(Space::Window)).then(|| self.window(arg)).transpose()
    }

    pub(crate) fn hold_window(self, window: &Window, holder: Holder) -> Result<A::Handle> {
        self.issue(Space::Window, WINDOWS.hold(window.id(), window.clone(), holder))
    }

    /// Writes a new window.
    pub fn put_window(self, window: Window) -> Result<A::Handle> {
        self.hold_window(&window, Holder::Program)
    }

    /// Frees a window.
    pub fn free_window(self, place: Place<A::Handle>) -> Result<()> {
        let window = self.window(place.get())?.clone();
        window.retire()?;
        self.release(Space::Window, &WINDOWS, window.id(), place)
    }

    /// Writes a matched message.
    pub fn put_message(self, message: Message) -> Result<A::Handle> {
        match message.is_from_null() {
            true => Ok(Int::narrow(A::MESSAGE_NO_PROC)),
            false => self.issue(Space::Message, MESSAGES.insert(message)),
        }
    }

    /// Takes a matched message, and sets its handle to null.
    pub fn matched(self, arg: Arg<*mut A::Handle>) -> Result<Message> {
        let place = Place::new(arg)?;
        if place.get().value.widen() != A::MESSAGE_NO_PROC {
            self.lookup(Space::Message, &MESSAGES, place.get())?;
        }
        Ok(self.remove(Space::Message, &MESSAGES, place).unwrap_or(Message::FROM_NULL))
    }
}
