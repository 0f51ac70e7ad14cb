import { z } from "zod";
import { duration } from "../../drivers/kit/duration-schema.js";

// The protocol's sizes, gRPC's limits and Node's timers are all 32-bit.
const INT32_MAX = 2 ** 31 - 1;

export const size = z.int().min(0).max(INT32_MAX);
export const fraction = z.number().min(0).max(1, "must be a fraction from 0 to 1, such as 0.5 for 50%");
export const positiveDuration = duration().refine((durationMs) => durationMs > 0, "must be longer than 0s");
export const timerDuration = positiveDuration.refine((durationMs) => durationMs <= INT32_MAX, "must be at most 596h");
