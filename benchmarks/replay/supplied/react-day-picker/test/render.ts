export * from "@testing-library/react";
