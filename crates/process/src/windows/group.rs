//! A tree of processes is a job, which the system ends when its last handle closes.

use std::io;
use std::sync::{Mutex, PoisonError};

use tokio::process::{Child, Command};
use win32job::{ExtendedLimitInfo, Job};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent};
use windows_sys::Win32::System::JobObjects::TerminateJobObject;
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

use crate::Signal;

/// All that is in it is killed when this is dropped, or when Plumb dies.
pub struct Group {
    job: Job,
    /// Each child leads a group of the console's, which Ctrl-C does not reach.
    leaders: Mutex<Vec<u32>>,
}

impl Group {
    pub fn new() -> io::Result<Self> {
        let job = Job::create_with_limit_info(ExtendedLimitInfo::new().limit_kill_on_job_close())?;
        Ok(Self { job, leaders: Mutex::default() })
    }

    /// Starts `command` in this group. The child joins it an instant after its start, while it is being loaded.
    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let mut child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).kill_on_drop(true).spawn()?;
        if let Some(Err(error)) = child.raw_handle().map(|handle| self.job.assign_process(handle as isize))
            && child.try_wait()?.is_none()
        {
            return Err(error.into());
        }
        self.leaders.lock().unwrap_or_else(PoisonError::into_inner).extend(child.id());
        Ok(child)
    }

    /// Ctrl-Break is the only signal that can be sent to some of a console's processes.
    pub(crate) fn signal(&self, _: Signal) {
        let running = self.job.query_process_id_list().unwrap_or_default();
        let leaders = self.leaders.lock().unwrap_or_else(PoisonError::into_inner);
        for &leader in leaders.iter().filter(|&&leader| running.contains(&(leader as usize))) {
            // SAFETY: the call takes no pointer.
            unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, leader) };
        }
    }

    pub(crate) async fn kill(&mut self) -> io::Result<()> {
        self.terminate()
    }

    /// Closing the job would end them too, but with the status of success.
    fn terminate(&self) -> io::Result<()> {
        // SAFETY: the handle is open for as long as the job is ours.
        match unsafe { TerminateJobObject(self.job.handle() as _, 1) } {
            0 => Err(io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.terminate().ok();
    }
}
