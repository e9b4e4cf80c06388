import { screen } from "@testing-library/react";
import { format } from "date-fns";

type Name = string | RegExp;

export const activeElement = () => document.activeElement as HTMLElement;
export const app = () => screen.getByRole("app");
export const nav = () => screen.getByRole("navigation");
export const grid = (name?: Name) => screen.getByRole("grid", { name });
export const columnheader = (name?: Name) => screen.getByRole("columnheader", { name });
export const nextButton = () => screen.getByLabelText(/next month/i);
export const previousButton = () => screen.getByLabelText(/previous month/i);
export const monthDropdown = () => screen.getByLabelText(/choose the month/i);
export const yearDropdown = () => screen.getByLabelText(/choose the year/i);

export function dateButton(date: Date) {
  return screen.getByRole("button", { name: new RegExp(format(date, "PPPP")) });
}

/** In a calendar whose days can be selected, the label is on the button inside the cell. */
export function gridcell(date: Date, hasButton = false) {
  if (hasButton) {
    return dateButton(date).closest("td") as HTMLElement;
  }
  return document.querySelector(`td[data-day="${format(date, "yyyy-MM-dd")}"]`) as HTMLElement;
}
