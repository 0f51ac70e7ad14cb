import { chromium } from "playwright-core";
import { findProgram } from "./programs.js";

const OFFLINE_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"];

/** The Chromium on PATH. */
export const launchBrowser = () => chromium.launch({ executablePath: findProgram("chromium"), args: OFFLINE_FLAGS });
