// Takes the place of vitest's entry point.
require("./vitest.cjs").main();
