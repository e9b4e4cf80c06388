// The published package has its tests, but neither their settings nor the helpers that they import.
const tsconfig = { target: "ES2020", module: "commonjs", jsx: "react", esModuleInterop: true };

module.exports = {
  roots: ["<rootDir>/src", "<rootDir>/examples"],
  testEnvironment: "jsdom",
  fakeTimers: { enableGlobally: true },
  setupFilesAfterEnv: ["<rootDir>/test/setup.ts"],
  transform: { "^.+\\.tsx?$": ["ts-jest", { tsconfig, isolatedModules: true }] },
  moduleNameMapper: {
    "\\.css$": "identity-obj-proxy",
    "^@/test/(\\w+)$": "<rootDir>/test/$1",
    "^react-day-picker$": "<rootDir>/src",
    "^react-day-picker/(\\w+)$": "<rootDir>/src/$1",
    "^(\\.\\.?/.*)\\.js$": "$1",
  },
};
