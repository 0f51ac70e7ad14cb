import { expect, test } from "@jest/globals";
import { DriverError } from "../../../../src/drivers/driver-error.js";
import { LoginSession, SessionExpired } from "../../../../src/drivers/kit/login-session.js";
import { systemClock } from "../../../../src/support/clock.js";

const signal = new AbortController().signal;

/** Its sessions are numbered from 1. */
function backend(renewAfterMs?: number) {
  const state = { now: 0, logins: 0, firstValid: 1, failure: undefined as Error | undefined };
  const logIn = () => (
    state.logins++,
    state.failure ? Promise.reject(state.failure) : Promise.resolve({ session: state.logins, renewAfterMs })
  );
  const login = new LoginSession(logIn, { ...systemClock, now: () => state.now });
  const call = () =>
    login.use(signal, (session) =>
      session < state.firstValid ? Promise.reject(new SessionExpired("expired")) : Promise.resolve(session),
    );
  return { state, call };
}

test("calls share one login, and one more when it has expired", async () => {
  const { state, call } = backend();
  expect(await Promise.all([call(), call()])).toEqual([1, 1]);
  state.firstValid = 2;
  expect(await Promise.all([call(), call(), call()])).toEqual([2, 2, 2]);
});

test("a backend that refuses a new session too fails the call", async () => {
  const { state, call } = backend();
  state.firstValid = Infinity;
  await expect(call()).rejects.toThrow("expired");
  expect(state.logins).toBe(2);
});

test("a session is renewed when its time has come", async () => {
  const { state, call } = backend(1000);
  await call();
  state.now = 999;
  expect(await call()).toBe(1);
  state.now = 1000;
  expect(await call()).toBe(2);
});

test("a refused password is tried once a minute, and a login that failed otherwise at once", async () => {
  const { state, call } = backend();
  for (const failure of [new Error("no route"), new DriverError("rejected", "wrong password")]) {
    state.failure = failure;
    for (const attempt of [call, call]) await expect(attempt()).rejects.toBe(failure);
  }
  expect(state.logins).toBe(3);
  Object.assign(state, { failure: undefined, now: 60_000 });
  expect(await call()).toBe(4);
});
