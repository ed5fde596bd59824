"""Every rule of the terminal. Each transport is a thin front on `dispatch.Service.ask`."""
