export { DriverTestError, type CheckResult, type DriverTestProgress, type DriverTestReport } from "./report.js";
export { testDriver, type DriverTestOptions } from "./test-driver.js";
