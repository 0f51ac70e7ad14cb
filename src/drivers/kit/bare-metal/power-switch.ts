import { driverCodeOf, DriverError } from "../../driver-error.js";

export type PowerState = "starting" | "running" | "stopping" | "stopped";

export interface PowerReading {
  readonly state: PowerState;
  readonly systemUuid?: string;
}

export type PowerCommand = "power-on" | "shut-down" | "force-off";

/** One host's way to be read and switched. Its calls never overlap, and each passes its signal to all that it does. */
export interface PowerSwitch {
  /** Whether `power-on` goes unacknowledged, and does no harm to a host that is starting. */
  readonly repeatsPowerOn?: boolean;
  /** Whether there is no `force-off`. */
  readonly cannotForce?: boolean;
  /** The least time before and after a command, and between two looks for its effect. */
  readonly paceMs?: number;
  read(signal: AbortSignal): Promise<PowerReading>;
  /** Throws a `DriverError` only if the command was certainly not carried out. */
  send(command: PowerCommand, signal: AbortSignal): Promise<void>;
  close?(signal: AbortSignal): Promise<void>;
}

/** A failed login. BMCs lock an account after a few of them, so it is not repeated soon. */
export class LoginRefused extends DriverError {
  constructor(message: string) {
    super("rejected", message);
  }
}

/** The host cannot take the command just now, as happens for a while after the one before. */
export class HostBusy extends DriverError {
  constructor(message: string) {
    super("unavailable", message);
  }
}

/** Whether the host understood a request and said no. */
export function isRefusal(error: unknown): boolean {
  return driverCodeOf(error) === "rejected" && !(error instanceof LoginRefused);
}
