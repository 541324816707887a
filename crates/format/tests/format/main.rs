mod portable;
mod properties;
mod reading;
