const shared = {
  testEnvironment: "node",
  extensionsToTreatAsEsm: [".ts"],
  transform: { "\\.ts$": ["@swc/jest", { jsc: { target: "es2022", parser: { syntax: "typescript" } } }] },
  // Sources import each other by the names that they have once compiled.
  moduleNameMapper: { "^(\\.{1,2}/.*)\\.js$": "$1" },
  modulePathIgnorePatterns: ["<rootDir>/templates/"],
};

export default {
  globalSetup: "<rootDir>/test/support/scratch-root.js",
  testTimeout: 60_000,
  // The default leaves a core free, which on two cores means one file at a time.
  maxWorkers: "100%",
  projects: [
    { ...shared, displayName: "unit", testMatch: ["<rootDir>/test/unit/**/*.test.ts"] },
    { ...shared, displayName: "e2e", testMatch: ["<rootDir>/test/e2e/**/*.test.ts"] },
    { ...shared, displayName: "pods", testMatch: ["<rootDir>/test/pods/**/*.test.ts"] },
  ],
};
