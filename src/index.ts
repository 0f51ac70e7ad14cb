export { serve, type ServeOptions, type Server } from "./server/embed.js";
export {
  defineDriver,
  type CallContext,
  type CreateRequest,
  type Driver,
  type DriverGroup,
  type DriverLog,
  type Machine,
  type MachineError,
  type MachineRef,
  type MachinesBackend,
  type MachinesDriver,
  type MachineState,
  type OpenContext,
  type PoolBackend,
  type PoolDriver,
  type ScalingGroupBackend,
  type ScalingGroupDriver,
  type ScalingGroupListing,
  type StaticAddress,
} from "./drivers/contract.js";
export { DriverError, type DriverErrorCode } from "./drivers/driver-error.js";
