import { defineConfig } from "vitest/config";

export default defineConfig({
  ssr: { resolve: { conditions: ["@zod/source"] } },
  test: { include: ["src/**/*.test.ts"] },
});
